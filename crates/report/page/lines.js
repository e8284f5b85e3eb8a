// The chosen kernels' source and PTX, line by line.

const LINES_SHOWN = 300;

function faultTag(row, kind) {
  const [fault, words] = [row[kind], FAULTS[kind]];
  const title = `${words.detail(fault)}: ${whole(fault.count)} ${words.unit} too many`;
  return (
    fault.count > 0 &&
    el(`span.tag.${fault.isGrave ? kind : ""}`, { title }, `${words.name} ${words.amount(fault)}`)
  );
}

/** `code` is what stands in the wide column. */
function lineRow(row, selector, code) {
  const grave = Object.keys(FAULTS).find((kind) => row[kind].isGrave) ?? "";
  return el(
    `tr.${selector}.${grave}`,
    {},
    el("td.number.muted", {}, row.line),
    el(
      "td.code",
      {},
      el(
        "div",
        {},
        code,
        Object.keys(FAULTS).map((kind) => faultTag(row, kind)),
      ),
    ),
    el(
      "td.heat",
      { title: `${whole(row.cycles)} cycles` },
      el("span.measure", {}, bar(row.share, "var(--heat)"), el("span", {}, percent(row.share))),
    ),
    el("td.number.cycles", {}, whole(row.cycles)),
    el("td.number.wide", {}, whole(row.executions)),
  );
}

const ptxRow = (row) => lineRow(row, "ptx", el("code", {}, row.text));

/** A source line, which unfolds into its PTX, after its file's name if it is the first of that. */
function sourceRow(row, isFirstOfFile, margin) {
  let unfolded = [];
  const text = row.text && row.file !== undefined ? row.text.slice(margin) : codeOf(row);
  const button = el("button", { "aria-expanded": "false" }, el("code", {}, text));
  const line = lineRow(row, "source", button);
  line.addEventListener("click", () => {
    unfolded.forEach((it) => it.remove());
    unfolded = unfolded.length ? [] : row.ptx.map(ptxRow);
    line.after(fill(new DocumentFragment(), {}, unfolded));
    button.setAttribute("aria-expanded", unfolded.length > 0);
  });
  return [isFirstOfFile && el("tr.file", {}, el("td", { colspan: 5 }, row.file)), line];
}

function linesTable({ kernel, side, isPaired }, view, order) {
  const title = isPaired && el("h3", {}, sideTag(side), kernelName(kernel.entry));
  if (!kernel.code)
    return el("div", {}, title, hint("These statistics have no lines for this kernel."));
  const { source, ptx, launches } = kernel.code;
  const isSource = view === "source" && source.length > 0;
  let rows = isSource ? source : ptx;
  if (order === "cycles") rows = [...rows].sort(descending((row) => row.cycles));

  const indents = source
    .filter((row) => row.file !== undefined && row.text?.trim())
    .map((row) => row.text.search(/\S/));
  const margin = indents.reduce((least, indent) => Math.min(least, indent), Infinity);
  const starts = new Set(
    rows.filter((row, at) => row.file !== undefined && row.file !== rows[at - 1]?.file),
  );
  const headings = [
    el("th.number", {}, "Line"),
    el("th", {}, isSource ? "Source" : "PTX"),
    el("th.number", {}, "Share"),
    el("th.number.cycles", {}, "Cycles"),
    el("th.number.wide", { title: "By warps" }, "Executed"),
  ];
  const toRow = isSource ? (row) => sourceRow(row, starts.has(row), margin) : ptxRow;
  return el(
    "div",
    {},
    title,
    longTable(headings, rows, toRow, LINES_SHOWN, "lines"),
    hint(
      `Summed over ${counted(launches, "launch", "launches")}. A stall counts for the instruction that waits. `,
      source.length === 0
        ? "Build with -lineinfo to see source lines."
        : isSource && "Click a line for its PTX.",
    ),
  );
}

function linesCard(subjects) {
  const hasSource = subjects.some(({ kernel }) => kernel.code?.source.length);
  let [view, order] = ["source", "line"];
  const [tools, tables] = [el("span.tools"), el(`div.tables.${subjects.length > 1 ? "two" : ""}`)];
  function draw() {
    show(
      tools,
      hasSource && choice({ source: "Source", ptx: "PTX" }, view, (it) => ((view = it), draw())),
      choice({ line: "In order", cycles: "By cycles" }, order, (it) => ((order = it), draw())),
    );
    show(
      tables,
      subjects.map((subject) => linesTable(subject, view, order)),
    );
  }
  draw();
  return card("lines", "Lines", tools, tables);
}
