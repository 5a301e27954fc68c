// Figures against message size, against time, and (for single figures) against earlier runs.
const STROKES = ["--accent", "--second", "--timeout", "--error", "--pass", "--flaky"].map((name) => `--stroke:var(${name})`);
const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 }).format;
const figure = (value) => value.toLocaleString("en", { maximumSignificantDigits: 4 });
const extent = (values) => values.reduce(([low, high], v) => [Math.min(low, v), Math.max(high, v)], [Infinity, -Infinity]);

function bytes(size) {
  const power = size >= 1024 ? Math.min(3, Math.floor(Math.log2(size) / 10)) : 0;
  return `${+(size / 1024 ** power).toFixed(1)}${["", "K", "M", "G"][power]}`;
}

function valueScale(values, mayBeLogarithmic) {
  const [low, high] = extent(values);
  if (mayBeLogarithmic && low > 0 && high / low > 30) {
    const first = Math.log10(low) - 0.15, last = Math.log10(high) + 0.1;
    const marks = Array.from({ length: Math.floor(last) - Math.ceil(first) + 1 }, (_, n) => 10 ** (Math.ceil(first) + n));
    return { marks, at: (value) => (Math.log10(value) - first) / (last - first), text: compact };
  }
  const marks = ticks(Math.min(0, low), high, 4);
  return { marks, at: (value) => (value - marks[0]) / (marks.at(-1) - marks[0]), text: compact };
}

function sizeScale(sizes) {
  const [low, high] = extent(sizes), log = (size) => Math.log2(Math.max(size, 0.5));
  const distinct = [...new Set(sizes)].sort((a, b) => a - b), span = log(high) - log(low);
  const step = Math.ceil(span / 6), powers = [];
  for (let power = Math.max(0, Math.ceil(log(low))); span && power <= log(high); power += step) powers.push(2 ** power);
  return { marks: distinct.length < 5 ? distinct : powers, at: (size) => (span ? (log(size) - log(low)) / span : 0.5), text: bytes };
}

// `lines` have points, and are `old` or have a `style` and a `tip` for each point.
function plot({ x, y, lines, windows = [], width = 400, name }) {
  const height = 190, left = 42, right = width - 16, top = 10, bottom = height - 22;
  const px = (value) => +(left + x.at(value) * (right - left)).toFixed(1);
  const py = (value) => +(bottom - y.at(value) * (bottom - top)).toFixed(1);
  return svg("svg", { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": name },
    windows.map(([text, from, to]) =>
      svg("rect", { x: px(from), y: top, width: Math.max(1, px(to) - px(from)), height: bottom - top },
        svg("title", {}, `${text}: ${duration(from)} to ${duration(to)}`))),
    y.marks.map((mark) => [
      svg("line", { x1: left, x2: right, y1: py(mark), y2: py(mark) }),
      svg("text", { x: left - 6, y: py(mark) + 4, "text-anchor": "end" }, y.text(mark))]),
    x.marks.map((mark) => svg("text", { x: px(mark), y: height - 6, "text-anchor": "middle" }, x.text(mark))),
    lines.map(({ points, old, style, tip }) => svg("g", { style },
      svg("polyline", { class: old && "old", points: points.map(([a, b]) => `${px(a)},${py(b)}`).join(" ") }, old && svg("title", {}, old)),
      !old && points.length <= 100 &&
        points.map(([a, b]) => svg("circle", { cx: px(a), cy: py(b), r: 2.2 }, svg("title", {}, tip(a, b)))))));
}

function earlierOf(series, { earlier = [] }) {
  const same = ({ name, unit, along }) => name === series.name && unit === series.unit && along === series.along;
  return earlier.flatMap((run) => run.series.filter(same).map((old) => ({ ...old, when: run.when })));
}

// The mean ratio to the median of the earlier runs. It counts as `worse` (or, below 0, better) if outside all of theirs.
function change(series, earlier) {
  const tables = earlier.map((run) => new Map(run.points));
  const medians = new Map(series.points.map(([size]) => {
    const values = tables.map((table) => table.get(size)).filter((value) => value > 0).sort((a, b) => a - b);
    return [size, (values[values.length >> 1] + values[(values.length - 1) >> 1]) / 2];
  }));
  const level = (points) => {
    const logs = points.map(([size, value]) => Math.log(value / medians.get(size))).filter(Number.isFinite);
    return Math.exp(logs.reduce((sum, log) => sum + log, 0) / logs.length) - 1;
  };
  const now = level(series.points), [low, high] = extent(earlier.map((run) => level(run.points)));
  if (!Number.isFinite(now)) return null;
  const clear = series.better && earlier.length > 2 && Math.abs(now) >= 0.05 && (now < low || now > high);
  const text = `${now < 0 ? "−" : "+"}${Math.abs(100 * now).toFixed(1)}% vs ${earlier.length} earlier`;
  return { text, worse: !clear ? 0 : series.better === "lower" ? now : -now };
}

function worstChange(result) {
  const more = allDetails().rows[result.place];
  return (result.worse ??= Math.max(0, ...(more.series ?? []).map((one) => change(one, earlierOf(one, more))?.worse ?? 0)));
}

function sizeChart(series, earlier) {
  const sorted = (points) => [...points].sort((a, b) => a[0] - b[0]);
  const all = [series, ...earlier].flatMap((run) => run.points);
  const tip = (size, value) => `${bytes(size)} bytes: ${figure(value)} ${series.unit}`;
  const lines = [...earlier.map((run) => ({ points: sorted(run.points), old: run.when })), { points: sorted(series.points), style: STROKES[0], tip }];
  const y = valueScale(all.map((point) => point[1]), series.better !== "higher");
  return plot({ x: sizeScale(all.map((point) => point[0])), y, lines, name: `${series.name} by message size` });
}

function runChart(series, earlier) {
  const runs = [...earlier, { ...series, when: "this run" }], last = runs.length - 1;
  const points = runs.map((run, place) => [place, run.points.at(-1)[1]]);
  const x = { marks: last ? [0, last] : [0], at: (run) => (last ? run / last : 0.5), text: (run) => (run === last ? "now" : runs[run].when.slice(5, 10)) };
  const tip = (run, value) => `${runs[run].when}: ${figure(value)} ${series.unit}`;
  return plot({ x, y: valueScale(points.map((point) => point[1])), lines: [{ points, style: STROKES[0], tip }], name: `${series.name} by run` });
}

function timeChart(group, windows, result, width) {
  const all = group.flatMap((series) => series.points), unit = group[0].unit;
  const end = extent([result.duration, ...all.map((point) => point[0])])[1] || 1;
  const x = { marks: timeTicks(end, width / 110), at: (time) => Math.max(0, Math.min(1, time / end)), text: duration };
  const lines = group.flatMap(({ name, points }, place) => stretches(points).map((stretch) => (
    { points: stretch, style: STROKES[place % STROKES.length], tip: (time, value) => `${name} at ${duration(time)}: ${figure(value)} ${unit}` })));
  const keys = group.map(({ name }, place) => h("span", { class: "key", style: STROKES[place % STROKES.length] }, name));
  const faults = [...new Set(windows.map(([text]) => text))].map((text) => h("span", { class: "key", style: "--stroke:var(--fail)" }, text));
  return h("figure", { class: "chart wide" }, h("figcaption", {}, `${unit} over time`, h("span", {}, keys, faults)),
    plot({ x, y: valueScale(all.map((point) => point[1])), lines, windows, width, name: `${unit} over time` }));
}

// A silence is drawn as a gap: a line across it would claim traffic that nobody reported.
function stretches(points) {
  const gaps = points.slice(1).map(([time], place) => time - points[place][0]);
  const usual = [...gaps].sort((a, b) => a - b)[gaps.length >> 1], parts = [[points[0]]];
  gaps.forEach((gap, place) => (gap > 2.5 * usual ? parts.push([points[place + 1]]) : parts.at(-1).push(points[place + 1])));
  return parts;
}

function chartsOf(result, width) {
  const more = allDetails().rows[result.place], { series = [], windows = [] } = more;
  const timed = series.filter(({ along }) => along === "time");
  const overTime = [...new Set(timed.map(({ unit }) => unit))]
    .map((unit) => timeChart(timed.filter((one) => one.unit === unit), windows, result, width));
  return overTime.concat(series.filter(({ along }) => along !== "time").map((one) => {
    const before = earlierOf(one, more), { text, worse } = change(one, before) ?? {};
    const delta = h("span", { class: worse ? `delta ${worse > 0 ? "fail" : "pass"}` : null }, text);
    const title = one.along ? `${one.name} (${one.unit}) by bytes` : `${one.name}: ${figure(one.points.at(-1)[1])} ${one.unit}`;
    return h("figure", { class: "chart" }, h("figcaption", {}, title, delta), (one.along ? sizeChart : runChart)(one, before));
  }));
}

function drawPerformance(shown, limit = 6) {
  const box = $("#performance .charts"), charts = [];
  const measured = shown.filter((result) => result.measured).sort((a, b) => worstChange(b) - worstChange(a));
  let drawn = 0;
  for (; drawn < measured.length && charts.length < limit; drawn++) {
    const result = measured[drawn];
    for (const chart of chartsOf(result, box.clientWidth - 26)) {
      chart.prepend(h("button", { class: "link", "data-test": result.id, title: label(result) }, label(result)));
      charts.push(chart);
    }
  }
  box.replaceChildren(...charts);
  $("#measured").textContent = `figures from ${whole(measured.length)} of the results above` + (data.earlier.length ? "; the largest slowdowns first, earlier runs in grey" : "");
  $("#performance .more").hidden = drawn === measured.length;
  $("#performance .more").onclick = () => drawPerformance(shown, charts.length + 24);
}
