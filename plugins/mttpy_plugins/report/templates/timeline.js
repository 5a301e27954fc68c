// The allocation's use: busy slots over time, and below it each result on its hosts.
const MOST_HOSTS = 24;
const timed = results.filter((result) => result.start != null && !result.parent).sort((a, b) => a.start - b.start);
const totalSlots = data.hosts.reduce((sum, [, slots]) => sum + slots, 0) || 1;
const busySlots = (result) => result.hosts.reduce((sum, [, slots]) => sum + slots, 0) || Math.min(totalSlots, result.np ?? 1);

// Bands of lanes. A result takes the first lanes that are free; one that had the whole allocation fills every host.
function layOut() {
  const band = (name, lanes) => ({ name, free: Array(lanes).fill(0), bars: [] });
  const builds = band("builds", 0), hosts = new Map(data.hosts.slice(0, MOST_HOSTS).map(([name, slots]) => [name, band(name, slots)]));
  if (!hosts.size) hosts.set("", band("tests", 1));
  const place = (into, result, count) => {
    for (let lane = 0; count > 0; lane++) {
      if ((into.free[lane] ?? 0) > result.start + 0.01) continue;
      into.free[lane] = result.start + result.duration;
      const last = into.bars.at(-1);
      if (last?.result === result && last.lane + last.lanes === lane) last.lanes++;
      else into.bars.push({ result, lane, lanes: 1 });
      count--;
    }
  };
  for (const result of timed) {
    if (!result.isTest) place(builds, result, 1);
    else if (!result.hosts.length) hosts.forEach((host) => host.bars.push({ result, lane: 0 }));
    else for (const [name, slots] of result.hosts) if (hosts.has(name)) place(hosts.get(name), result, slots);
  }
  return [builds, ...hosts.values()].filter((one) => one !== builds || one.bars.length);
}

function usage(end, buckets) {
  const busy = new Float64Array(buckets + 1), width = end / buckets;
  for (const result of timed.filter((one) => one.isTest)) {
    const from = Math.max(0, result.start) / width, to = (result.start + result.duration) / width;
    for (let bucket = Math.floor(from); bucket < to; bucket++)
      busy[bucket] += (busySlots(result) / totalSlots) * (Math.min(to, bucket + 1) - Math.max(from, bucket));
  }
  return busy;
}

let bands;
function drawTimeline() {
  bands ??= layOut();
  const canvas = $("canvas"), pen = canvas.getContext("2d"), width = canvas.clientWidth, left = 84, span = width - left - 24;
  const end = extent(timed.map((result) => result.start + result.duration))[1] || 1, x = (time) => left + (Math.max(0, time) / end) * span;
  const heights = bands.map(({ free }) => Math.max(18, Math.min(free.length * 10, 480 / bands.length)));
  const height = heights.reduce((sum, one) => sum + one + 6, 84), css = getComputedStyle(canvas);
  const colours = Object.fromEntries(["pass", "fail", "timeout", "error", "flaky", "known", "skip", "muted", "sunk", "use"]
    .map((name) => [name, css.getPropertyValue(`--${name}`)]));
  Object.assign(colours, { xpass: colours.flaky, xfail: colours.known, cancelled: colours.skip });
  Object.assign(canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio });
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.font = `11px ${css.fontFamily}`;
  const paint = (colour, ...box) => ((pen.fillStyle = colours[colour]), pen.fillRect(...box));
  const write = (text, ...where) => ((pen.fillStyle = colours.muted), pen.fillText(text, ...where));

  const busy = usage(end, Math.max(1, Math.floor(span))), boxes = [];
  write(`${whole(totalSlots)} slots`, 0, 30);
  paint("sunk", left, 0, span, 54);
  busy.forEach((share, bucket) => paint("use", left + bucket, 54, 1, -54 * Math.min(1, share)));
  let top = 64;
  bands.forEach(({ name, free, bars }, place) => {
    const lane = heights[place] / Math.max(1, free.length);
    write(name, 0, top + heights[place] / 2 + 4, left - 8);
    paint("sunk", left, top, span, heights[place]);
    // Failures are painted last, so that a short one is not hidden.
    for (const bar of [...bars].sort((a, b) => b.result.severity - a.result.severity)) {
      const { result } = bar, tall = bar.lanes ? bar.lanes * lane : heights[place];
      const box = [x(result.start), top + bar.lane * lane, Math.max(1, (result.duration / end) * span - 0.7), tall - (tall > 4)];
      paint(result.status, ...box);
      boxes.push([result, ...box]);
    }
    top += heights[place] + 6;
  });
  pen.textAlign = "center";
  for (const tick of timeTicks(end, span / 110)) write(duration(tick), x(tick), height - 4);

  const used = busy.reduce((sum, share) => sum + Math.min(1, share), 0) / Math.floor(span);
  $("#use").textContent = `tests kept ${Math.round(100 * used)}% of the slots busy` + (data.hosts.length > MOST_HOSTS ? `; the first ${MOST_HOSTS} hosts are shown` : "");
  canvas.onmousemove = ({ offsetX, offsetY }) => {
    const [result] = boxes.findLast(([, a, b, w, t]) => offsetX >= a - 1 && offsetX <= a + w + 1 && offsetY >= b && offsetY <= b + t) ?? [];
    canvas.title = result ? `${label(result)}: ${result.status}, ${duration(result.duration)}` : "";
    canvas.style.cursor = result ? "pointer" : "";
    canvas.dataset.test = result?.id ?? "";
  };
}
