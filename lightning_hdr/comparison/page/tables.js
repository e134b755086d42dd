// Sorts a table by the column whose heading is marked. Cells without a number stay last either way.
function sortTable(table) {
  const heading = table.querySelector("th[aria-sort]");
  if (!heading) return;
  const way = heading.ariaSort === "ascending" ? 1 : -1;
  const rows = [...table.tBodies[0].rows].sort((first, second) => {
    const [a, b] = [first, second].map((row) => row.cells[heading.cellIndex]);
    if (heading.classList.contains("words")) return way * a.textContent.localeCompare(b.textContent, "en", { numeric: true });
    const missing = !a.dataset.value - !b.dataset.value;
    return missing || way * (a.dataset.value - b.dataset.value) || 0;
  });
  table.tBodies[0].append(...rows);
}

for (const heading of document.querySelectorAll("th")) {
  heading.addEventListener("click", () => {
    const table = heading.closest("table");
    const way = heading.ariaSort === "ascending" ? "descending" : "ascending";
    for (const other of table.querySelectorAll("th")) other.ariaSort = null;
    heading.ariaSort = way;
    sortTable(table);
  });
}

for (const button of document.querySelectorAll("button[data-format]")) {
  button.addEventListener("click", () => {
    const { format, table } = button.dataset;
    const chosen = table === "scenes" ? data.columns[view.score].scenes : data.tables[table];
    download(`${chosen.title}.${format}`, new Blob([chosen[format]], { type: "text/plain" }));
  });
}

function sceneRow(scene) {
  const name = element("td", { className: "words" });
  if (scene.target) {
    const open = element("button", { className: "link", textContent: scene.name });
    open.addEventListener("click", () => {
      change({ scene });
      byId("viewer").scrollIntoView();
    });
    name.append(open);
  } else name.textContent = scene.name;
  const cells = scene.results.map((result) => {
    const cell = element("td", { textContent: scoreText(result) });
    if (result.scores[view.score] !== null) cell.dataset.value = result.scores[view.score];
    return cell;
  });
  const row = element("tr");
  row.append(name, ...cells);
  return row;
}

let listedScore;
painters.push(() => {
  if (!byId("scenes") || listedScore === view.score) return;
  listedScore = view.score;
  byId("scenes").tBodies[0].replaceChildren(...data.scenes.map(sceneRow));
  sortTable(byId("scenes"));
});
