// The top of the page: what was run, its totals, and the lines that waste the most.

const FINDINGS_SHOWN = 4;

function runSummary(run) {
  const { gpu, total } = run;
  const tile = (value, label) => el("div.tile", {}, el("b", {}, value), el("span", {}, label));
  const description = [gpu.description, ...gpu.settings].join(", ");
  const mark = ({ label, text }) => el("li", {}, el("span.tag.caution", {}, label), " ", text);
  const machine = `${description} · ${gpu.multiprocessors} SMs at ${whole(gpu.clock_khz / 1000)} MHz`;
  return el(
    "div.run",
    {},
    el(
      "div",
      {},
      el("h1", {}, runTag(run), run.name),
      hint(`Predicted for ${gpu.name} · ${machine}`, run.has_cold_caches && " · cold caches"),
    ),
    el(
      "div.tiles",
      {},
      tile(timeOf(total), [
        "in kernels ",
        run.index > 0 && change(runs[0].total.seconds, total.seconds),
      ]),
      tile(whole(total.launches), total.launches === 1 ? "launch" : "launches"),
      tile(whole(run.kernels.length), run.kernels.length === 1 ? "kernel" : "kernels"),
      total.counters && tile(bytes(dramBytes(total.counters)), "DRAM traffic"),
    ),
    run.marks.length > 0 && el("ul.marks", {}, run.marks.map(mark)),
  );
}

function findingsCard() {
  const kernels = runs.flatMap((run) => run.kernels);
  if (!kernels.some((kernel) => kernel.code)) return null;
  // What both runs have alike is listed once.
  const likeness = ({ kind, row }) =>
    JSON.stringify([kind, row.kernel.name, placeOf(row), row.text, FAULTS[kind].amount(row[kind])]);
  const ranked = kernels.flatMap(findingsOf).sort(descending((finding) => finding.weight));
  const findings = [...groups(ranked, likeness).values()];
  const title = "Lines to look at";
  if (findings.length === 0) {
    return card(
      "findings",
      title,
      hint("No line has uncoalesced accesses or bank conflicts to speak of."),
    );
  }
  const list = el("div.findings");
  const more = pager(list, findings, finding, FINDINGS_SHOWN, "lines");
  return card(
    "findings",
    title,
    hint("Accesses that waste the most, weighted by their kernel's time"),
    list,
    more,
  );
}

function finding(alike) {
  const [{ kind, row }] = alike;
  const [{ kernel }, fault, words] = [row, row[kind], FAULTS[kind]];
  const open = () => select({ kernel: kernel.entry.index }, "detail");
  return el(
    `button.finding.${kind}`,
    { onclick: open },
    el("span.what", {}, el("b", {}, words.title(fault)), words.detail(fault)),
    el("code", {}, codeOf(row)),
    el(
      "span.where",
      {},
      runs.filter((run) => alike.some((it) => it.row.kernel.run === run)).map(runTag),
      el("span.place", { title: row.file }, placeOf(row)),
      kernelName(kernel.entry),
      el(
        "span.cost",
        {},
        `wastes ${percent(fault.share)} of the kernel's ${words.unit}`,
        sourceTags(kernel.total),
      ),
    ),
  );
}
