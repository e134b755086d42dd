// What the page shows. The address holds it, so that a link, a reload and the Back button all restore it.
const data = JSON.parse(document.getElementById("data").textContent);
const byId = (id) => document.getElementById(id);
const element = (tag, properties = {}) => Object.assign(document.createElement(tag), properties);
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const pictured = data.scenes.filter((scene) => scene.target);
const MAX_ZOOM = 6; // In doublings.
const view = {};
const painters = []; // Each part of the page adds the function that draws it from the view.

function readAddress() {
  const stated = new URLSearchParams(location.hash.slice(1));
  const number = (name, usual, low, high) => {
    const value = parseFloat(stated.get(name));
    return Number.isFinite(value) ? clamp(value, low, high) : usual;
  };
  Object.assign(view, {
    scene: pictured.find((scene) => scene.name === stated.get("scene")) ?? pictured[0],
    score: Math.max(0, data.columns.findIndex((column) => column.name === stated.get("score"))),
    exposure: number("exposure", 0, -8, 6),
    zoom: number("zoom", 0, 0, MAX_ZOOM),
    x: number("x", 0.5, 0, 1), // The centre, as shares of the picture.
    y: number("y", 0.5, 0, 1),
    errors: stated.has("errors"),
    hidden: stated.getAll("hide"),
    order: stated.getAll("order"),
  });
  for (const paint of painters) paint();
}

function address() {
  const stated = new URLSearchParams({ scene: view.scene?.name ?? "", score: data.columns[view.score]?.name ?? "" });
  for (const name of ["exposure", "zoom", "x", "y"]) stated.set(name, Number(view[name].toFixed(4)));
  if (view.errors) stated.set("errors", "1");
  for (const key of view.hidden) stated.append("hide", key);
  for (const key of view.order) stated.append("order", key);
  return `#${stated}`;
}

let pendingAddress;
// Changes the view. A new scene is a step in the browser's history; the rest only updates the present step.
function change(changes, only = painters) {
  clearTimeout(pendingAddress);
  const isStep = changes.scene && changes.scene !== view.scene;
  if (isStep) history.replaceState(null, "", address());
  Object.assign(view, changes);
  for (const paint of only) paint();
  if (isStep) history.pushState(null, "", address());
  else if (only === painters) history.replaceState(null, "", address());
  else pendingAddress = setTimeout(() => history.replaceState(null, "", address()), 100); // Browsers limit the rate.
}

function scoreText(result) {
  const value = result.scores[view.score] ?? null;
  return result.failure ? "failed" : value === null ? "" : value.toFixed(data.columns[view.score].decimals);
}

function download(name, blob) {
  const href = URL.createObjectURL(blob);
  element("a", { href, download: name.replace(/[^\w.-]+/g, "_") }).click();
  setTimeout(() => URL.revokeObjectURL(href), 10000);
}

for (const menu of document.querySelectorAll("select.score")) {
  menu.append(...data.columns.map((column) => new Option(column.title)));
  menu.addEventListener("change", () => change({ score: menu.selectedIndex }));
  painters.push(() => (menu.selectedIndex = view.score));
}
byId("to-protocol").addEventListener("click", (event) => {
  event.preventDefault(); // The link would replace the view in the address.
  byId("protocol").scrollIntoView();
});
