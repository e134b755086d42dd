// Panes that share one view: its centre, as shares of the picture, and the zoom slider.
const centre = [0.5, 0.5];
let panes = [];
const zoom = () => 2 ** byId("zoom").valueAsNumber;
const scene = () => data.scenes[byId("scene").selectedIndex];

function drawPanes() {
  const stops = byId("exposure").valueAsNumber;
  const showErrors = byId("errors").checked;
  byId("stops").value = `${stops > 0 ? "+" : ""}${stops} EV`;
  byId("legend").hidden = !showErrors;
  // From a stored byte of the mu-law to a displayed one.
  const curve = Uint8ClampedArray.from({ length: 256 }, (_, code) => {
    const linear = Math.expm1((code / 255) * Math.log1p(data.mu)) / data.mu;
    return 255 * (linear * scene().gain * 2 ** stops) ** (1 / data.gamma);
  });
  const half = 0.5 / zoom();
  centre.forEach((value, axis) => (centre[axis] = Math.min(Math.max(value, half), 1 - half)));
  for (const { canvas, picture, error, isHdr } of panes) {
    const image = showErrors && error ? error : picture;
    canvas.width = Math.max(1, Math.round(canvas.clientWidth * devicePixelRatio));
    canvas.height = Math.max(1, Math.round((canvas.width * image.height) / image.width));
    const context = canvas.getContext("2d", { willReadFrequently: true });
    const [width, height] = [canvas.width * zoom(), canvas.height * zoom()];
    context.imageSmoothingEnabled = width < 2 * image.width;
    context.drawImage(image, (half - centre[0]) * width, (half - centre[1]) * height, width, height);
    if (!isHdr || image === error) continue;
    const pixels = context.getImageData(0, 0, canvas.width, canvas.height);
    const bytes = pixels.data;
    for (let at = 0; at < bytes.length; at++) if (at % 4 < 3) bytes[at] = curve[bytes[at]];
    context.putImageData(pixels, 0, 0);
  }
}

function follow(canvas) {
  canvas.addEventListener("wheel", (event) => {
    event.preventDefault();
    const before = zoom();
    byId("zoom").valueAsNumber -= Math.sign(event.deltaY) * 0.3;
    // The point under the cursor stays where it is.
    const place = [event.offsetX / canvas.clientWidth, event.offsetY / canvas.clientHeight];
    place.forEach((share, axis) => (centre[axis] += (share - 0.5) * (1 / before - 1 / zoom())));
    drawPanes();
  });
  canvas.addEventListener("pointerdown", (event) => canvas.setPointerCapture(event.pointerId));
  canvas.addEventListener("pointermove", (event) => {
    if (!canvas.hasPointerCapture(event.pointerId)) return;
    centre[0] -= event.movementX / canvas.clientWidth / zoom();
    centre[1] -= event.movementY / canvas.clientHeight / zoom();
    drawPanes();
  });
}

async function load(address) {
  const image = Object.assign(new Image(), { src: address });
  await image.decode();
  return image;
}

async function makePane(name, note, address, isHdr, errorAddress) {
  const element = (tag, textContent) => Object.assign(document.createElement(tag), { textContent });
  const [figure, caption, canvas] = ["figure", "figcaption", "canvas"].map((tag) => element(tag, ""));
  caption.append(element("b", name), " ", element("small", note));
  figure.append(...(address ? [canvas] : []), caption);
  follow(canvas);
  return { figure, canvas, isHdr, picture: address && (await load(address)), error: errorAddress && (await load(errorAddress)) };
}

async function showScene() {
  const shown = scene();
  const made = await Promise.all([
    ...shown.inputs.map(([name, address]) => makePane(name, "", address, false)),
    makePane("Target", "", shown.target, true),
    ...shown.results.map(({ label, scores, failure, pictures }) => {
      const column = data.columns[0];
      const note = failure ? `failed: ${failure}` : `${column.title}: ${scores[0].toFixed(column.decimals)}`;
      return makePane(label, note, pictures.result, true, pictures.error);
    }),
  ]);
  if (shown !== scene()) return;
  panes = made.filter((pane) => pane.picture);
  byId("panes").style.setProperty("--pane", panes[0].picture.width > 1.2 * panes[0].picture.height ? "400px" : "290px");
  byId("panes").replaceChildren(...made.map((pane) => pane.figure));
  drawPanes();
}

byId("scene").append(...data.scenes.map(({ name }) => new Option(name)));
byId("scene").addEventListener("change", showScene);
for (const id of ["exposure", "zoom", "errors"]) byId(id).addEventListener("input", drawPanes);
byId("reset").addEventListener("click", () => {
  byId("exposure").value = byId("zoom").value = 0;
  drawPanes();
});
addEventListener("resize", drawPanes);
showScene();
