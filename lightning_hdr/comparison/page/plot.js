// Quality against time, on a logarithmic time axis. It is drawn in real pixels, so its text has one size everywhere.
const PLOT = { height: 400, left: 62, right: 14, top: 12, bottom: 48, line: 15 };

function addToPlot(tag, attributes, text = "") {
  const plot = byId("plot");
  const added = plot.appendChild(document.createElementNS(plot.namespaceURI, tag));
  for (const [name, value] of Object.entries(attributes)) added.setAttribute(name, value);
  added.textContent = text;
  return added;
}

// Puts a label in the nearest free place, and ties it to its dot with a line.
function placeLabel(dot, text, taken, width) {
  const label = addToPlot("text", { class: "label", fill: dot.colour }, text);
  const wide = label.getComputedTextLength();
  const overlap = (a, b) => a.x < b.x + b.wide && b.x < a.x + a.wide && Math.abs(a.y - b.y) < PLOT.line;
  const places = Array.from({ length: 48 }, (_, step) => Math.ceil(step / 2) * (step % 2 ? -1 : 1)).flatMap((rows) =>
    [1, -1].map((side) => {
      const gap = rows ? 18 : 11;
      const x = clamp(side > 0 ? dot.x + gap : dot.x - gap - wide, PLOT.left + 2, width - wide - 2);
      return { x, y: dot.y + rows * PLOT.line, wide };
    }),
  );
  const inside = (box) => box.y > PLOT.top && box.y < PLOT.height - PLOT.bottom - 6;
  const box = places.find((each) => inside(each) && !taken.some((other) => overlap(each, other))) ?? places[0];
  taken.push(box);
  label.setAttribute("x", box.x);
  label.setAttribute("y", box.y + 4);
  const end = clamp(dot.x, box.x - 2, box.x + wide + 2);
  addToPlot("line", { class: "leader", stroke: dot.colour, x1: dot.x, y1: dot.y, x2: end, y2: box.y });
}

function drawPlot() {
  const plot = byId("plot");
  const column = data.columns[view.score];
  const points = data.points
    .map((point) => ({ ...point, score: point.scores[view.score] }))
    .filter((point) => point.score[0] !== null);
  plot.replaceChildren();
  if (!points.length) return;

  const width = plot.clientWidth;
  const [right, floor] = [width - PLOT.right, PLOT.height - PLOT.bottom];
  const decades = points.map((point) => Math.log10(point.seconds));
  const [first, last] = [Math.floor(Math.min(...decades)), Math.ceil(Math.max(...decades) + 0.3)];
  const scores = points.flatMap((point) => point.score).filter((value) => value !== null);
  const rough = (Math.max(...scores) - Math.min(...scores) || 1) / 6;
  const step = [1, 2, 5, 10].map((n) => n * 10 ** Math.floor(Math.log10(rough))).find((size) => size >= rough);
  const [low, high] = [Math.floor(Math.min(...scores) / step), Math.floor(Math.max(...scores) / step) + 1];
  const middle = (PLOT.top + floor) / 2;
  const x = (decade) => PLOT.left + ((right - PLOT.left) * (decade - first)) / (last - first);
  const y = (value) => middle - column.sign * (floor - PLOT.top) * ((value / step - low) / (high - low) - 0.5);
  const short = (value) => Number(value.toPrecision(6));

  for (let decade = first; decade <= last; decade++) {
    addToPlot("line", { class: "grid", x1: x(decade), x2: x(decade), y1: PLOT.top, y2: floor });
    addToPlot("text", { x: x(decade), y: floor + 18, "text-anchor": "middle" }, short(10 ** decade));
  }
  for (let tick = low; tick <= high; tick++) {
    addToPlot("line", { class: "grid", x1: PLOT.left, x2: right, y1: y(tick * step), y2: y(tick * step) });
    addToPlot("text", { x: PLOT.left - 6, y: y(tick * step) + 4, "text-anchor": "end" }, short(tick * step));
  }
  addToPlot("text", { x: (PLOT.left + right) / 2, y: PLOT.height - 6, "text-anchor": "middle" }, "Seconds per scene");
  addToPlot("text", { transform: `translate(12 ${middle}) rotate(-90)`, "text-anchor": "middle" }, column.title);

  const dots = points.map(({ label, score: [mean, least, greatest] }, index) => {
    const colour = `oklch(0.58 0.16 ${(250 + 137.5 * index) % 360})`; // The golden angle keeps neighbours apart.
    const dot = { x: x(decades[index]), y: y(mean), colour };
    addToPlot("line", { stroke: colour, opacity: 0.4, x1: dot.x, x2: dot.x, y1: y(least ?? mean), y2: y(greatest ?? mean) });
    const circle = addToPlot("circle", { fill: colour, cx: dot.x, cy: dot.y, r: 4 });
    circle.append(Object.assign(document.createElementNS(plot.namespaceURI, "title"), { textContent: label }));
    return dot;
  });
  const taken = dots.map((dot) => ({ x: dot.x - 6, y: dot.y, wide: 12 }));
  dots.forEach((dot, index) => placeLabel(dot, points[index].label, taken, width));
}

painters.push(drawPlot);
addEventListener("resize", drawPlot);
