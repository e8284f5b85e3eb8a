// What the model counted for the chosen kernels: stalls, busy resources and memory traffic.

const STALLS = {
  long_scoreboard: [
    "Global memory",
    "A load of global, local or texture memory, a copy or an mbarrier",
  ],
  short_scoreboard: [
    "Shared memory, SFU",
    "Shared or constant memory, a shuffle or a special function",
  ],
  memory_queue: ["Memory queue full", "Room in the memory pipeline"],
  fixed_latency: ["Earlier arithmetic", "The result of its own earlier instruction"],
  unit_busy: ["Pipeline busy", "An arithmetic pipeline, or a wgmma"],
  barrier: ["Barrier", "The other warps of its block"],
  fence: ["Fence", "Its earlier writes"],
  sleep: ["Sleep", "nanosleep"],
  branch: ["Branch", "A branch to be resolved"],
  fetch: ["Instruction fetch", "Its next instruction"],
  not_selected: ["Not selected", "Its turn, while another warp issued"],
};

const RESOURCES = {
  dram: "DRAM",
  l2: "L2",
  write_requests: "Write requests",
  interconnect: "Interconnect",
  shared_and_l1: "Shared memory, L1",
  issue: "Instruction issue",
  fp32: "FP32",
  fp16: "FP16",
  fp64: "FP64",
  integer: "Integer",
  special: "Special functions",
  tensor: "Tensor cores",
  constant: "Constant cache",
  texture: "Texture",
  block_rate: "Starting blocks",
};

const BARS_SHOWN = 10;

/** A row for each counter under `prefix`, largest first, with a bar for each subject. */
function shareBars(subjects, prefix, shareOf, describe) {
  const keys = Object.keys(subjects[0].total.counters).filter((key) => key.startsWith(prefix));
  const rows = keys.map((key) => ({
    name: key.slice(prefix.length),
    shares: subjects.map((it) => shareOf(it.total.counters, key, keys)),
  }));
  const largest = (row) => Math.max(...row.shares);
  const shown = rows
    .filter((row) => largest(row) > 0)
    .sort(descending(largest))
    .slice(0, BARS_SHOWN);
  const colourOf = ({ side, kernel, isPaired }) =>
    isPaired ? sideColour(side) : `var(${kernel.entry.colour})`;
  return shown.length === 0
    ? hint("Nothing to speak of.")
    : el(
        "div.shares",
        {},
        shown.map(({ name, shares }) => {
          const [label, title] = describe(name);
          const measure = (share, at) =>
            el(
              "span.measure",
              {},
              bar(share, colourOf(subjects[at])),
              el("span", {}, percent(share)),
            );
          return [el("span", { title }, label), el("div", {}, shares.map(measure))];
        }),
      );
}

function stallsCard(subjects) {
  const shareOf = (counters, key, keys) =>
    ratio(
      counters[key],
      sum(keys, (it) => counters[it]),
    );
  const describe = (name) => [STALLS[name]?.[0] ?? name, `${name}: ${STALLS[name]?.[1] ?? ""}`];
  const wait = ({ side, isPaired, total: { counters } }) => {
    const cycles = sum(Object.keys(STALLS), (name) => counters[`stalls.${name}`]);
    return hint(
      isPaired && sideTag(side),
      `A warp waits ${figure(ratio(cycles, counters.machine_instructions))} cycles for each instruction.`,
    );
  };
  const bars = shareBars(subjects, "stalls.", shareOf, describe);
  return card("stalls", "Stall reasons", hint("What warps waited for"), bars, subjects.map(wait));
}

function resourcesCard(subjects) {
  const bars = shareBars(
    subjects,
    "utilisation.",
    (counters, key) => counters[key],
    (name) => [RESOURCES[name] ?? name],
  );
  return card("resources", "Utilisation", hint("Share of the time busy"), bars);
}

/** The levels of memory in a row. An arrow's weight follows its bytes, on one scale for all subjects. */
function memoryCard(subjects) {
  const flowsOf = ({ total: { counters } }) => [
    [SECTOR_BYTES * counters["l1.load_sectors"], SECTOR_BYTES * counters["l1.store_sectors"]],
    [SECTOR_BYTES * counters["l2.read_sectors"], l2WrittenBytes(counters)],
    [counters["dram.read_bytes"], counters["dram.write_bytes"]],
  ];
  const heaviest = Math.max(...subjects.flatMap(flowsOf).flat());
  const arrow = (direction, count) =>
    el(
      `div.arrow.${direction}.${count ? "" : "idle"}`,
      { style: `--weight:${1 + 7 * ratio(count, heaviest)}px` },
      el("span", {}, `${bytes(count)} ${direction}`),
    );
  const link = ([read, written]) =>
    el("div.link", {}, arrow("read", read), arrow("written", written));
  const level = (name, note, flag = "") =>
    el(`div.level.${flag}`, {}, el("b", {}, name), el("span", {}, note));

  const chain = (subject) => {
    const { counters } = subject.total;
    const hits = (cache, kind) => {
      const sectors = counters[`${cache}.${kind}_sectors`];
      return sectors
        ? `${percent(counters[`${cache}.${kind}_hit_sectors`] / sectors)} of reads hit`
        : "no reads";
    };
    const [accesses, conflicts] = [counters["shared.accesses"], counters["shared.bank_conflicts"]];
    const rate = ratio(dramBytes(counters), counters.seconds);
    const [l1, l2, dram] = flowsOf(subject).map(link);
    return el(
      "div.chain",
      {},
      subject.isPaired && sideTag(subject.side),
      level(
        "Shared",
        accesses ? `${prefixed(conflicts)} conflicts` : "not used",
        ratio(conflicts, accesses) >= WASTE_THRESHOLD ? "conflicts" : "",
      ),
      el(
        "div.link",
        {},
        el(
          `div.arrow.both.${accesses ? "" : "idle"}`,
          { style: "--weight:2px" },
          el("span", {}, `${prefixed(accesses)} accesses`),
        ),
      ),
      level("Warps", `${prefixed(counters["l1.accesses"])} requests`),
      l1,
      level("L1", hits("l1", "load")),
      l2,
      level("L2", hits("l2", "read")),
      dram,
      level("DRAM", `${percent(ratio(rate, subject.kernel.run.gpu.peak_dram_bytes))} of its peak`),
    );
  };
  return card(
    "memory",
    "Memory traffic",
    hint("In whole sectors of 32 bytes"),
    subjects.map(chain),
  );
}
