// One result in a side panel.
const panel = $("#detail");
const quoted = (text) => (/^[\w@%+=:,./-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`);

function fileLink(path, text) {
  const full = path.startsWith("/") ? path : `${document.documentElement.dataset.logs}/${path}`;
  return h("a", { href: full.replace(/^\/+/, "/").split("/").map(encodeURIComponent).join("/"), title: path }, text);
}

function copyable(title, text) {
  const copy = async ({ target }) => {
    getSelection().selectAllChildren(block);
    await navigator.clipboard?.writeText(text).then(() => (target.textContent = "Copied"), () => {});
  };
  const block = h("pre", { tabindex: 0 }, text);
  return text && [h("h3", {}, title, h("button", { class: "link", onclick: copy }, "Copy")), block];
}

function factList(result, more) {
  const facts = [
    ["Section", result.section], ["MPI", result.mpi], ["np", result.np], ["argv", result.argv],
    ...result.params.filter(([axis]) => axis !== "np" && axis !== "argv").map(([axis, value]) => [axis, h("code", {}, value || "(empty)")]),
    ["Hosts", result.hosts.map(([host, slots]) => `${host} (${slots})`).join(", ")],
    ["Time", result.start != null && `${duration(result.duration)}, starting ${duration(Math.max(0, result.start))} into the run`],
    ["Part of", result.parent && h("button", { class: "link", "data-test": result.parent }, byId(result.parent)?.name)],
    ...Object.entries(more.info ?? {}), ["History", historyStrip(result, 30)],
  ];
  return h("dl", {}, facts.filter(([, value]) => value).map(([name, value]) => [h("dt", {}, name), h("dd", {}, value)]));
}

function logBlocks({ files = {}, texts = {} }) {
  return Object.entries(files).map(([name, path]) => [
    h("h3", {}, name, fileLink(path, "Open the file")),
    texts[name] != null && h("pre", { tabindex: 0, class: name === "log" ? "log" : null }, texts[name] || "(no output)"),
  ]);
}

function showDetail(result, neighbours) {
  const { rows, lines, stages } = allDetails(), more = rows[result.place], stage = stages[lines[more.stage]] ?? {};
  const place = neighbours.indexOf(result), charts = chartsOf(result, Math.min(innerWidth, 900) - 76);
  const step = (offset, text, name) => h("button",
    { class: "tool", "aria-label": name, "data-test": place < 0 ? null : neighbours[place + offset]?.id }, text);
  const environment = Object.entries({ ...stage.env, ...more.env })
    .map(([name, value]) => (value === null ? `unset ${name}` : `export ${name}=${quoted(value)}`));
  const why = [...new Set([result.line.startsWith(more.reason?.slice(0, 100)) ? "" : result.line, more.reason, ...(more.notes ?? [])])].filter(Boolean);
  const repro = `mttpy repro -s ${quoted(data.scratch)} ${quoted(result.parent ?? result.id)}`;
  const focused = document.activeElement.getAttribute("aria-label");
  panel.replaceChildren(h("div", {},
    h("header", {}, badge(result.status), h("h2", { id: "detail-title" }, result.name), step(-1, "←", "Previous result"),
      step(1, "→", "Next result"), h("button", { class: "tool", "aria-label": "Close", autofocus: "", onclick: () => panel.close() }, "✕")),
    why.length > 0 && h("p", { class: `why ${result.status}` }, why.join("\n")),
    factList(result, more),
    charts.length > 0 && [h("h3", {}, "Figures"), h("div", { class: "charts" }, charts)],
    logBlocks(more),
    result.isTest && copyable("Run it again", repro),
    copyable("Command", (more.command ?? []).map((line) => lines[line]).join("\n")),
    copyable("Folder and environment", [stage.cwd && `cd ${quoted(stage.cwd)}`, ...environment].filter(Boolean).join("\n"))));
  if (!panel.open) panel.showModal();
  else ([...panel.querySelectorAll(".tool")].find((tool) => tool.ariaLabel === focused) ?? panel.querySelector("[autofocus]")).focus();
  for (const log of panel.querySelectorAll(".log")) log.scrollTop = log.scrollHeight;
}

let resultsById;
const byId = (id) => (resultsById ??= new Map(results.map((result) => [result.id, result]))).get(id);

panel.onclick = ({ target }) => target === panel && panel.close();
panel.onkeydown = ({ key, altKey }) => {
  const name = { ArrowLeft: "Previous result", ArrowRight: "Next result" }[key];
  if (name && !altKey) panel.querySelector(`[aria-label="${name}"]`).click();
};
