// A pane for each input, the target and each result. All share the view.
let panes = [];
let loadedScene;

function orderedPanes() {
  const rank = (pane) => (view.order.includes(pane.key) ? view.order.indexOf(pane.key) : view.order.length);
  return panes.toSorted((first, second) => rank(first) - rank(second));
}

const shownPanes = () => orderedPanes().filter((pane) => !view.hidden.includes(pane.key));

function drawPanes() {
  byId("exposure").value = view.exposure;
  byId("zoom").value = view.zoom;
  byId("errors").checked = view.errors;
  byId("stops").value = `${view.exposure > 0 ? "+" : ""}${view.exposure} EV`;
  byId("legend").hidden = !view.errors;
  byId("panes").classList.toggle("zoomed", view.zoom > 0);
  // From a stored byte of the mu-law to a displayed one.
  const curve = Uint8ClampedArray.from({ length: 256 }, (_, code) => {
    const linear = Math.expm1((code / 255) * Math.log1p(data.mu)) / data.mu;
    return 255 * (linear * view.scene.gain * 2 ** view.exposure) ** (1 / data.gamma);
  });
  const half = 0.5 / magnification();
  const [x, y] = [view.x, view.y].map((centre) => clamp(centre, half, 1 - half));
  for (const { canvas, picture, error, isHdr } of shownPanes().filter((pane) => pane.picture)) {
    const image = view.errors && error ? error : picture;
    canvas.width = Math.max(1, Math.round(canvas.clientWidth * devicePixelRatio));
    canvas.height = Math.max(1, Math.round((canvas.width * image.height) / image.width));
    const context = canvas.getContext("2d", { willReadFrequently: true });
    const [width, height] = [canvas.width * magnification(), canvas.height * magnification()];
    context.imageSmoothingEnabled = width < 2 * image.width;
    context.drawImage(image, (half - x) * width, (half - y) * height, width, height);
    if (!isHdr || image === error) continue;
    const pixels = context.getImageData(0, 0, canvas.width, canvas.height);
    const bytes = pixels.data;
    for (let at = 0; at < bytes.length; at++) if (at % 4 < 3) bytes[at] = curve[bytes[at]];
    context.putImageData(pixels, 0, 0);
  }
}

async function load(source) {
  if (!source) return null;
  const image = element("img", { src: source });
  await image.decode();
  return image;
}

function shift(pane, places) {
  const order = orderedPanes().map((each) => each.key);
  const neighbour = shownPanes()[shownPanes().indexOf(pane) + places];
  if (!neighbour) return;
  const [from, to] = [order.indexOf(pane.key), order.indexOf(neighbour.key)];
  [order[from], order[to]] = [order[to], order[from]];
  change({ order });
}

async function makePane(key, name, source, isHdr, result) {
  const canvas = element("canvas", { tabIndex: 0, ariaLabel: `${name}: arrow keys pan, plus and minus zoom` });
  const [picture, error] = await Promise.all([load(source), load(result?.pictures.error)]);
  const pane = { key, name, canvas, picture, error, isHdr, result, figure: element("figure"), note: element("small") };
  const tools = element("span", { className: "tools" });
  for (const [textContent, ariaLabel, act] of [
    ["\u2190", `Move ${name} left`, () => shift(pane, -1)],
    ["\u2192", `Move ${name} right`, () => shift(pane, 1)],
    ["\u00d7", `Hide ${name}`, () => change({ hidden: [...view.hidden, key] })],
  ]) {
    const button = tools.appendChild(element("button", { textContent, ariaLabel, title: ariaLabel }));
    button.addEventListener("click", () => {
      act();
      button.focus({ preventScroll: true });
    });
  }
  const caption = element("figcaption");
  caption.append(tools, element("b", { textContent: name }), " ", pane.note);
  pane.figure.append(...(picture ? [canvas] : []), caption);
  follow(canvas);
  return pane;
}

function noteOf(result) {
  if (!result) return "";
  if (result.failure) return `failed: ${result.failure}`;
  return `${data.columns[view.score].title}: ${scoreText(result) || "not defined"}`;
}

function showButton(pane) {
  const button = element("button", { textContent: `Show ${pane.name}` });
  button.addEventListener("click", () => change({ hidden: view.hidden.filter((key) => key !== pane.key) }));
  return button;
}

async function showScene() {
  const scene = view.scene;
  byId("scene").selectedIndex = pictured.indexOf(scene);
  if (scene !== loadedScene) {
    const made = await Promise.all([
      ...scene.inputs.map(([name, source]) => makePane(`input:${name}`, name, source, false)),
      makePane("input:Target", "Target", scene.target, true),
      ...scene.results.map((result, n) => makePane(data.methods[n], data.methods[n], result.pictures.result, true, result)),
    ]);
    if (scene !== view.scene) return;
    [panes, loadedScene] = [made, scene];
  }
  for (const pane of panes) pane.note.textContent = noteOf(pane.result);
  byId("panes").style.setProperty("--pane", panes[0].picture.width > 1.2 * panes[0].picture.height ? "400px" : "290px");
  byId("panes").replaceChildren(...shownPanes().map((pane) => pane.figure));
  byId("hidden").replaceChildren(...panes.filter((pane) => view.hidden.includes(pane.key)).map(showButton));
  drawPanes();
}

// Saves the panes as they are shown, side by side and with their captions.
function savePanes() {
  const shown = shownPanes().filter((pane) => pane.picture);
  if (!shown.length) return;
  const { width, height } = shown[0].canvas;
  const [gap, line] = [6 * devicePixelRatio, 18 * devicePixelRatio];
  const columns = Math.ceil(shown.length / Math.ceil(shown.length / 5));
  const cell = { width: width + gap, height: height + 2 * line + 2 * gap };
  const sheet = element("canvas", { width: columns * cell.width + gap, height: Math.ceil(shown.length / columns) * cell.height });
  const context = sheet.getContext("2d");
  context.fillStyle = "white";
  context.fillRect(0, 0, sheet.width, sheet.height);
  Object.assign(context, { fillStyle: "black", font: `${0.8 * line}px sans-serif` });
  shown.forEach((pane, index) => {
    const [x, y] = [gap + (index % columns) * cell.width, gap + Math.floor(index / columns) * cell.height];
    context.drawImage(pane.canvas, x, y);
    context.fillText(pane.name, x, y + height + line, width);
    context.fillText(pane.note.textContent, x, y + height + 2 * line, width);
  });
  sheet.toBlob((blob) => download(`${view.scene.name}.png`, blob));
}

byId("scene").append(...pictured.map(({ name }) => new Option(name)));
byId("scene").addEventListener("change", () => change({ scene: pictured[byId("scene").selectedIndex] }));
byId("exposure").addEventListener("input", () => change({ exposure: byId("exposure").valueAsNumber }, [drawPanes]));
byId("zoom").addEventListener("input", () => move({ zoom: byId("zoom").valueAsNumber }));
byId("errors").addEventListener("input", () => change({ errors: byId("errors").checked }));
byId("reset").addEventListener("click", () => change({ exposure: 0, zoom: 0, x: 0.5, y: 0.5, hidden: [], order: [] }));
byId("save").addEventListener("click", savePanes);
addEventListener("resize", drawPanes);
painters.push(showScene);
