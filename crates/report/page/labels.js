// How kernels, runs, times and faults are named, wherever they appear.

const sideColour = (side) => `var(--side-${side})`;
const sideTag = (side) => el("span.side", { style: `--colour:${sideColour(side)}` }, "AB"[side]);
const runTag = (run) => isComparison && sideTag(run.index);

/** A longer name is shown without its namespaces, which would push out what tells it from others. */
const LONG_NAME = 80;

/** The name proper, with template arguments if they are short, and then the rest. */
function splitName(demangled) {
  let name = demangled.replace(/^void /, "");
  name = name.replaceAll("(anonymous namespace)::", "");
  if (name.length > LONG_NAME) name = name.replace(/\b\w+::/g, "");
  const [head] = name.match(/^[^<(]*(<[^<>(]{0,24}>)?/);
  return [head, name.slice(head.length)];
}

function kernelName(entry) {
  const [head, rest] = splitName(entry.demangled);
  const swatch = el("i.swatch", { style: `--colour:var(${entry.colour})` });
  return el("span.name", { title: entry.demangled }, swatch, el("b", {}, head), rest.slice(0, 300));
}

/** A time, after a tilde if any of it was not simulated in full. */
const timeOf = (total, seconds = total.seconds) =>
  (total.hasEstimate || total.isSampled ? "~" : "") + duration(seconds);

function sourceTags(total) {
  return [
    total.hasEstimate &&
      el("span.tag.caution", { title: "From a formula, not from the timing model" }, "estimate"),
    total.isSampled &&
      el("span.tag.caution", { title: "Only a part of it was simulated" }, "sampled"),
  ];
}

/** How the second time compares with the first. */
function change(before, after) {
  const speedup = ratio(before, after);
  if (!speedup) return null;
  if (Math.abs(speedup - 1) < 0.005) return el("span.muted", {}, "same");
  const [factor, word] = speedup > 1 ? [speedup, "faster"] : [1 / speedup, "slower"];
  return el(`span.${word}`, {}, `${factor.toFixed(2)}× ${word}`);
}

const ACCESSES = {
  ld: "load",
  ldmatrix: "load",
  st: "store",
  atom: "atomic",
  red: "atomic",
  cp: "copy",
};

/** What kind of access a fault is in, from its instructions' names. */
function accessOf(fault) {
  const kinds = new Set(
    fault.culprits.map(({ text }) => ACCESSES[text.match(/\b(ld|ldmatrix|st|atom|red|cp)\./)?.[1]]),
  );
  return (kinds.size === 1 && [...kinds][0]) || "access";
}

const FAULTS = {
  uncoalesced: {
    name: "uncoalesced",
    unit: "sectors",
    amount: (fault) => `${figure(1 + fault.factor)}×`,
    title: (fault) => `Uncoalesced ${accessOf(fault)}`,
    detail: (fault) => `${figure(1 + fault.factor)}× the sectors it needs`,
  },
  conflicts: {
    name: "bank conflicts",
    unit: "passes",
    amount: (fault) => `+${figure(fault.factor)}`,
    title: () => "Bank conflicts",
    detail: (fault) => `${figure(fault.factor)} extra passes per ${accessOf(fault)}`,
  },
};

/** A fault that wastes less of its kernel's traffic than this shows only beside its line. */
const NOTABLE_SHARE = 0.05;

/** The kernel's faults that deserve attention, by source line if it has those. */
function findingsOf(kernel) {
  const { source = [], ptx = [] } = kernel?.code ?? {};
  const rows = source.length
    ? source.flatMap((row) => (row.file === undefined ? row.ptx : [row]))
    : ptx;
  return Object.keys(FAULTS).flatMap((kind) => {
    const grave = rows.filter((row) => row[kind].isGrave);
    const isNotable = sum(grave, (row) => row[kind].share) >= NOTABLE_SHARE;
    return isNotable
      ? grave.map((row) => ({ kind, row, weight: row[kind].share * kernel.total.seconds }))
      : [];
  });
}

const baseName = (path) => path.slice(path.lastIndexOf("/") + 1);
const placeOf = (row) =>
  row.file === undefined ? `PTX line ${row.line}` : `${baseName(row.file)}:${row.line}`;
const codeOf = (row) =>
  row.text === null ? el("span.muted", {}, "The source could not be read") : row.text.trim();
