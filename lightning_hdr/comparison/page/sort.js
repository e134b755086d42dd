// Sorts a table by the clicked column. Cells without a number stay last either way.
for (const heading of document.querySelectorAll("th")) {
  heading.addEventListener("click", () => {
    const table = heading.closest("table");
    const way = heading.ariaSort === "ascending" ? -1 : 1;
    for (const other of table.querySelectorAll("th")) other.ariaSort = null;
    heading.ariaSort = way > 0 ? "ascending" : "descending";
    const rows = [...table.tBodies[0].rows].sort((first, second) => {
      const [a, b] = [first, second].map((row) => row.cells[heading.cellIndex]);
      if (heading.classList.contains("words")) return way * a.textContent.localeCompare(b.textContent, "en", { numeric: true });
      const missing = !a.dataset.value - !b.dataset.value;
      return missing || way * (a.dataset.value - b.dataset.value) || 0;
    });
    table.tBodies[0].append(...rows);
  });
}
