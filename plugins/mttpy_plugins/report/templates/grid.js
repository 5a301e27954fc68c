// Tests by any two axes.
const MOST_ROWS = 60, MOST_COLUMNS = 24;

// The axes on which tests differ, with how many values each has; those named by the causes come first.
function findAxes() {
  const all = [...new Set([...data.causeAxes, "executable", ...listValues.keys(), "np", "argv", "mpi", "section", "node"])];
  const count = (axis) => {
    const seen = new Set();
    for (const test of tests) {
      for (const value of valuesOn(test, axis)) if (value !== NONE) seen.add(value);
      if (seen.size > MOST_ROWS) break;
    }
    return seen.size;
  };
  return new Map([...all.map((axis) => [axis, count(axis)]).filter(([, values]) => values > 1), ["status", 1]]);
}

function tabulate(rowAxis, columnAxis) {
  const rows = new Map(), columns = new Map();
  const entry = (map, key) => map.get(key) ?? map.set(key, { all: 0, failed: 0, worst: SEVERITY.length, cells: new Map() }).get(key);
  for (const test of tests)
    for (const row of valuesOn(test, rowAxis))
      for (const column of valuesOn(test, columnAxis))
        for (const tally of [entry(rows, row), entry(columns, column), entry(entry(rows, row).cells, column)]) {
          tally.all++;
          tally.failed += FAILURES.has(test.status);
          tally.worst = Math.min(tally.worst, test.severity);
          tally.passed = (tally.passed ?? 0) + (test.status === "pass");
        }
  return [rows, columns];
}

function gridCell(tally, filters) {
  if (!tally) return h("td");
  const { all, failed, passed } = tally, worst = SEVERITY[tally.worst];
  const count = failed || passed, word = failed ? (worst === "timeout" ? worst : "fail") : "pass";
  const text = !count ? worst : count < all ? `${whole(count)}/${whole(all)} ${word}` : all > 1 ? `${whole(all)} ${word}` : word;
  const tone = passed && worst === "skip" ? "pass" : worst;
  return h("td", {}, h("button",
    { class: tone, style: `--strength:${failed ? 16 + (36 * failed) / all : 20}%`, tabindex: -1, onclick: () => filterBy(filters) }, text));
}

function drawGrid() {
  const rowAxis = $("#rows").value, columnAxis = $("#columns").value, [rows, columns] = tabulate(rowAxis, columnAxis);
  const worst = (map, most) => [...map].sort((a, b) => b[1].failed - a[1].failed).slice(0, most).map(([value]) => value)
    .sort((a, b) => (a === NONE) - (b === NONE) || natural(a, b));
  const shownRows = worst(rows, MOST_ROWS), shownColumns = worst(columns, MOST_COLUMNS);
  const heading = (value, scope) => h("th", { scope, title: value }, value || "(empty)");
  const left = [[rows.size - shownRows.length, "rows"], [columns.size - shownColumns.length, "columns"]].filter(([count]) => count);
  $("#cells").replaceChildren(
    h("table", {},
      h("thead", {}, h("tr", {}, h("td"), shownColumns.map((value) => heading(value, "col")))),
      h("tbody", {}, shownRows.map((row) => h("tr", {}, heading(row, "row"), shownColumns.map((column) =>
        gridCell(rows.get(row).cells.get(column), [[`axis:${rowAxis}`, row], [`axis:${columnAxis}`, column]])))))),
    h("p", { class: "muted" }, left.map(([count, what]) => `${whole(count)} ${what} with no more failures than these are left out. `)));
  $("#cells button")?.setAttribute("tabindex", 0);
}

// The grid is one stop for Tab; the arrows move within it.
$("#cells").onkeydown = (event) => {
  const [down, across] = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] }[event.key] ?? [];
  let cell = event.target.closest("td");
  if (down == null || !cell) return;
  event.preventDefault();
  do cell = $("#cells table").rows[cell.parentNode.rowIndex + down]?.cells[cell.cellIndex + across];
  while (cell && !cell.querySelector("button"));
  if (!cell) return;
  [event.target.tabIndex, cell.firstChild.tabIndex] = [-1, 0];
  cell.firstChild.focus();
};

function setUpGrid() {
  const axes = findAxes(), names = [...axes.keys()];
  const columns = names.find((axis) => axis !== "executable" && axes.get(axis) <= 12);
  const rows = names.find((axis) => axis !== columns && axes.get(axis) > 4) ?? names.find((axis) => axis !== columns);
  if (!rows || !tests.length) return false;
  for (const [select, axis] of [[$("#rows"), rows], [$("#columns"), columns]]) {
    select.append(...names.map((name) => h("option", { value: name }, name)));
    select.value = axis;
    select.onchange = drawGrid;
  }
  drawGrid();
  return true;
}
