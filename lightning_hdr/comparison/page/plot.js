// Quality against time, on a logarithmic time axis.
function drawPlot() {
  const plot = byId("plot");
  const column = data.columns[byId("score").selectedIndex];
  const points = data.points
    .map((point) => ({ ...point, score: point.scores[byId("score").selectedIndex] }))
    .filter((point) => point.score[0] !== null);
  const add = (tag, attributes, text = "") => {
    const element = plot.appendChild(document.createElementNS(plot.namespaceURI, tag));
    for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
    element.textContent = text;
    return element;
  };
  plot.replaceChildren();
  if (!points.length) return;

  const decades = points.map((point) => Math.log10(point.seconds));
  const [first, last] = [Math.floor(Math.min(...decades)), Math.ceil(Math.max(...decades) + 0.3)];
  const scores = points.flatMap((point) => point.score).filter((value) => value !== null);
  const rough = (Math.max(...scores) - Math.min(...scores) || 1) / 6;
  const step = [1, 2, 5, 10].map((n) => n * 10 ** Math.floor(Math.log10(rough))).find((size) => size >= rough);
  const [low, high] = [Math.floor(Math.min(...scores) / step), Math.floor(Math.max(...scores) / step) + 1];
  const x = (decade) => 70 + (800 * (decade - first)) / (last - first);
  const y = (value) => 172 - column.sign * 320 * ((value / step - low) / (high - low) - 0.5);
  const short = (value) => Number(value.toPrecision(6));

  for (let decade = first; decade <= last; decade++) {
    add("line", { class: "grid", x1: x(decade), x2: x(decade), y1: 12, y2: 332 });
    add("text", { x: x(decade), y: 350, "text-anchor": "middle" }, short(10 ** decade));
  }
  for (let tick = low; tick <= high; tick++) {
    add("line", { class: "grid", x1: 70, x2: 870, y1: y(tick * step), y2: y(tick * step) });
    add("text", { x: 62, y: y(tick * step) + 4, "text-anchor": "end" }, short(tick * step));
  }
  add("text", { x: 470, y: 374, "text-anchor": "middle" }, "Seconds per scene");
  add("text", { transform: "translate(14 172) rotate(-90)", "text-anchor": "middle" }, column.title);

  const taken = [];
  points.forEach(({ label, score: [mean, least, greatest] }, index) => {
    const at = x(decades[index]);
    add("line", { class: "mark", opacity: 0.45, x1: at, x2: at, y1: y(least ?? mean), y2: y(greatest ?? mean) });
    add("circle", { class: "mark", cx: at, cy: y(mean), r: 4 });
    const name = add("text", {}, label);
    const width = name.getComputedTextLength();
    const box = { left: at + width > 890 ? at - 8 - width : at + 8, top: y(mean) + 4, width };
    const overlaps = (other) =>
      Math.abs(other.top - box.top) < 13 && other.left < box.left + width && box.left < other.left + other.width;
    while (taken.some(overlaps)) box.top += 2;
    taken.push(box);
    name.setAttribute("x", box.left);
    name.setAttribute("y", box.top);
  });
}

byId("score").append(...data.columns.map((column) => new Option(column.title)));
byId("score").addEventListener("change", drawPlot);
drawPlot();
