// The list of results with its search and filters, and the start of everything. The URL's fragment holds the view.
const PAGE = 12;
const ORDERS = {
  Status: (a, b) => a.severity - b.severity || b.isTest - a.isTest || ORDERS.History(a, b) || (a.cause ?? 0) - (b.cause ?? 0),
  Result: (a, b) => natural(a.name, b.name),
  Section: (a, b) => natural(a.section, b.section),
  History: (a, b) => (b.news === "new_failures") - (a.news === "new_failures"),
  Time: (a, b) => b.duration - a.duration,
};
let view = new URLSearchParams(location.hash.includes("=") ? location.hash.slice(1) : "");
let order = "Status", direction = 1, shown = [];

const remember = () => history.replaceState(null, "", `#${view}`);
const haystack = (result) => (result.text ??= [label(result), result.section, result.mpi, result.line, result.id,
  ...result.params.map((pair) => pair.join("=")), ...result.hosts.map(([host]) => host)].join(" ").toLowerCase());

function predicate([name, value]) {
  if (name.startsWith("axis:")) return (result) => result.isTest && valuesOn(result, name.slice(5)).includes(value);
  if (name === "search") {
    const words = value.toLowerCase().split(/\s+/);
    return (result) => words.every((word) => haystack(result).includes(word));
  }
  if (name === "status" && value === "failing") return (result) => FAILURES.has(result.status);
  if (name === "status" || name === "cause" || name === "news" || name === "blame") return (result) => `${result[name]}` === value;
  return () => true;
}

const BLAME_TONES = { branch: "fail", undecided: "timeout", base: "skip", unmeasured: "skip" };

function resultRow(result) {
  const news = result.blame ? [BLAME_TONES[result.blame], data.blameWords[result.blame]]
    : { new_failures: ["fail", "new"], fixed: ["pass", "fixed"] }[result.news];
  return h("tr", { "data-test": result.id },
    h("td", {}, badge(result.status)),
    h("td", {}, h("button", { class: "link" }, result.name), news && h("span", { class: `tag ${news[0]}` }, news[1]),
      h("span", { class: "choices" }, choices(result).map((text) => h("code", {}, text))), result.line && h("samp", {}, result.line)),
    h("td", {}, result.section.replace(/^test run: */i, ""), data.columns.mpi.values.filter(Boolean).length > 1 && ` · ${result.mpi}`),
    h("td", {}, historyStrip(result, 11)),
    h("td", { class: "number" }, result.start != null || result.duration ? duration(result.duration) : ""));
}

function addRows(count) {
  const body = $("#list tbody"), first = body.rows.length;
  body.append(...shown.slice(first, first + count).map(resultRow));
  $("#more").hidden = body.rows.length === shown.length;
  return body.rows[first];
}

function filterChip([name, value]) {
  const cause = () => $(`[data-filter="cause"][data-value="${+value}"] .claim`)?.textContent;
  const text = name === "cause" ? cause() : name === "blame" ? data.blameWords[value] : name === "news" ? value.replace("_", " ") : `${name.slice(5)} = ${value || "(empty)"}`;
  return h("button", { title: "Remove this filter", onclick: () => (setFilter(name, ""), $("#search").focus()) }, text, " ✕");
}

function drawResults() {
  const checks = [...view].map(predicate);
  shown = results.filter((result) => checks.every((check) => check(result))).sort((a, b) => direction * ORDERS[order](a, b));
  $("#search").value = view.get("search") ?? "";
  $("#status").value = view.get("status") ?? "";
  $("#shown").textContent = shown.length < results.length ? `${whole(shown.length)} of ${whole(results.length)}` : whole(shown.length);
  $("#filters").replaceChildren(...[...view].filter(([name]) => /^(axis:|cause$|news$|blame$)/.test(name)).map(filterChip));
  for (const cell of $("#list thead").rows[0].cells)
    cell.ariaSort = cell.textContent === order ? (direction > 0 ? "ascending" : "descending") : null;
  $("#list tbody").replaceChildren();
  addRows(PAGE);
  if (!$("#performance").hidden) drawPerformance(shown);
}

function setFilter(name, value) {
  value ? view.set(name, value) : view.delete(name);
  remember();
  drawResults();
}

function filterBy(filters) {
  view = new URLSearchParams(filters);
  remember();
  drawResults();
  $("#results").scrollIntoView();
  $("#list tbody button")?.focus({ preventScroll: true });
}

function openResult(id) {
  if (!byId(id)) return;
  showDetail(byId(id), shown);
  view.set("test", id);
  remember();
}

function setUpResults() {
  const sortBy = (name) => () => ([direction, order] = [name === order ? -direction : 1, name], drawResults());
  $("#list thead").append(h("tr", {}, Object.keys(ORDERS).map((name) => h("th", { class: name === "Time" ? "number" : null },
    (name !== "History" || data.earlier.length > 0) && h("button", { onclick: sortBy(name) }, name)))));
  $("#status").append(h("option", { value: "" }, "Any status"), h("option", { value: "failing" }, "Any failure"),
    ...SEVERITY.filter((status) => data.columns.status.values.includes(status)).map((status) => h("option", {}, status)));
  $("#status").onchange = ({ target }) => setFilter("status", target.value);
  $("#search").oninput = ({ target }) => setFilter("search", target.value);
  $("#more").onclick = () => addRows(100).querySelector("button").focus();
  drawResults();
}

function setTheme(dark) {
  document.documentElement.dataset.theme = dark ? "dark" : "light";
  if (bands) drawTimeline();
}

function reveal(id, wanted) {
  $(`#${id}`).hidden = $(`nav [href="#${id}"]`).hidden = !wanted;
  return wanted;
}

document.onclick = ({ target }) => {
  const { test, filter, value } = target.closest("[data-test], [data-filter]")?.dataset ?? {};
  if (test) openResult(test);
  else if (filter) filterBy([[filter, value]]);
};
document.onkeydown = (event) => {
  if (event.key !== "/" || panel.open || event.target.matches("input, select")) return;
  event.preventDefault();
  $("#search").focus();
};
panel.onclose = () => (view.delete("test"), remember());

const darkness = matchMedia("(prefers-color-scheme: dark)");
darkness.onchange = ({ matches }) => setTheme(matches);
$("#theme").onclick = () => setTheme(document.documentElement.dataset.theme !== "dark");
setTheme(darkness.matches);

reveal("grid", setUpGrid());
reveal("performance", results.some((result) => result.measured));
reveal("results", true);
setUpResults();
if (reveal("timeline", timed.length > 0)) {
  new IntersectionObserver(([{ isIntersecting }]) => isIntersecting && drawTimeline(), { rootMargin: "2000px" }).observe($("canvas"));
  onresize = () => bands && drawTimeline();
}
if (view.has("test")) openResult(view.get("test"));
// While the run goes on, follow it, but not under the hands of someone who is reading further down.
if (data.running) setInterval(() => !panel.open && scrollY < 50 && !document.activeElement.matches("input, select") && location.reload(), 15000);
