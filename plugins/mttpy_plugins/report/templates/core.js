// The results, and the few helpers that everything uses. Text only ever enters the page as text nodes.
const $ = (selector) => document.querySelector(selector);
const data = JSON.parse($("#table-data").textContent);
const FAILURES = new Set(["fail", "timeout", "error"]);
const SEVERITY = Object.keys(data.words);

const results = data.ids.map((id, place) => {
  const result = { id, place, start: data.starts[place], duration: data.durations[place] };
  for (const name in data.columns) {
    const { values, places } = data.columns[name];
    result[name] = values[places ? places[place] : 0];
  }
  result.isTest = result.phase === "test_run" || result.phase === "step";
  result.severity = SEVERITY.indexOf(result.status);
  return result;
});
const tests = results.filter((result) => result.isTest);

let decodedDetails;
const allDetails = () => (decodedDetails ??= JSON.parse($("#detail-data").textContent));

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element[name] = value;
    else if (value != null) element.setAttribute(name, value);
  }
  for (const child of children.flat(3)) if (child || child === 0) element.append(child);
  return element;
}
const h = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

const whole = (number) => number.toLocaleString("en");
const natural = new Intl.Collator("en", { numeric: true }).compare;
const badge = (status) => h("span", { class: `badge ${status}` }, status);

function duration(seconds) {
  if (seconds > 0 && seconds < 0.01) return `${Math.ceil(seconds * 1000)} ms`;
  if (seconds < 60) return `${+seconds.toFixed(seconds < 10 ? 2 : 1)} s`;
  const minutes = Math.floor(seconds / 60);
  if (minutes >= 60) return `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
  return `${minutes} min` + (seconds % 60 >= 1 ? ` ${Math.floor(seconds % 60)} s` : "");
}

// A result's values on an axis: several for `node`, and NONE if it lacks the axis, so that no test drops out of the grid.
const NONE = "(n/a)";
function valuesOn(result, axis) {
  const chosen = result.params.find(([name]) => name === axis);
  if (chosen) return [chosen[1]];
  if (axis === "node" && result.hosts.length) return result.hosts.map(([host]) => host);
  const value = result[axis === "executable" ? "name" : axis];
  return ["executable", "section", "mpi", "np", "argv", "status"].includes(axis) && value != null ? [`${value}`] : [NONE];
}

const listValues = new Map();
for (const [axis, value] of data.columns.params.values.flat()) listValues.set(axis, (listValues.get(axis) ?? new Set()).add(value));

// What tells a result from its siblings, as short texts.
function choices(result) {
  const own = result.params.filter(([axis, value]) => value && axis !== "np" && axis !== "argv" && listValues.get(axis).size > 1);
  const texts = own.map(([axis, value]) => (/^-\D/.test(value) ? value : `${axis}=${value}`));
  return [result.argv, result.np != null && `np=${result.np}`, ...texts].filter(Boolean);
}
const label = (result) => [result.name, ...choices(result)].join(" ");

function historyStrip(result, runs) {
  const marks = [...result.history].map((code, run) => [data.statuses[code], data.earlier[run]]).slice(-runs);
  if (!marks.length) return null;
  marks.push([result.status, "this run"]);
  const words = marks.map(([status]) => status ?? "absent");
  return h("span", { class: "strip", role: "img", "aria-label": words.join(", ") },
    marks.map(([status, when], run) => h("i", { class: status, title: `${when}: ${words[run]}` })));
}

// About `count` round numbers that cover a range.
function ticks(low, high, count) {
  const rough = (high - low || 1) / count, power = 10 ** Math.floor(Math.log10(rough));
  const step = [1, 2, 5, 10].find((factor) => factor * power >= rough) * power;
  const first = Math.floor(low / step), last = Math.max(first + 1, Math.ceil(high / step));
  return Array.from({ length: last - first + 1 }, (_, n) => +((first + n) * step).toPrecision(12));
}

function timeTicks(end, count) {
  const step = [15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 14400, 43200].find((s) => s >= end / count);
  if (end / count <= 10 || !step) return ticks(0, end, count).filter((tick) => tick <= end);
  return Array.from({ length: Math.floor(end / step) + 1 }, (_, n) => n * step);
}
