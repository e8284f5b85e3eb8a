// The chosen kernel or launch, beside its like in the other run or any kernel that the reader picks.

/** What tends to help, for the limiters whose name does not say it. */
const ADVICE = {
  launch_overhead:
    "It is too short for its code to matter much. Fuse it with its neighbours, or give it more work.",
  block_rate: "Use fewer blocks that each do more.",
  issue: "Only fewer instructions will help.",
  shared_and_l1: "Look for bank conflicts and uncoalesced accesses below.",
  interconnect: "Unless it has uncoalesced accesses, only moving fewer bytes will help.",
  l2: "Unless it has uncoalesced accesses, only moving fewer bytes will help.",
  write_requests:
    "Let neighbouring threads write neighbouring addresses, and combine atomics in a block first.",
  dram: "Only moving fewer bytes will help.",
  small_grid: "Some multiprocessors have no block. Split the work more finely.",
  memory_latency:
    "Have more loads in flight, through higher occupancy or more independent loads in each thread.",
  barriers: "Even out the work between barriers, or use smaller blocks.",
  dependences: "Give each thread independent work, or raise occupancy.",
};

/** One or two of: a kernel, the launches of it that are meant, and their total. */
function subjectsOf({ kernel, other }) {
  const launch = selectedLaunch();
  const pair = [
    entries[kernel].of[0],
    isComparison ? entries[other ?? kernel].of[1] : entries[other]?.of[0],
  ];
  const isPaired = isComparison || pair[1] !== undefined;
  return pair.flatMap((kernel, side) => {
    if (!kernel) return [];
    // The launch's like in the other run is the one with the same place among its kernel's.
    const like =
      launch?.kernel.entry === kernel.entry &&
      kernel.launches[launch.kernel.launches.indexOf(launch)];
    const launches = like ? [like] : kernel.launches;
    return [{ kernel, side, isPaired, launches, total: like ? totalOf(launches) : kernel.total }];
  });
}

/** The one value that `launches` have, or how many. */
function common(launches, of) {
  const values = new Set(launches.map((launch) => of(launch.result)));
  return values.size === 1 ? [...values][0] : `${whole(values.size)} different`;
}

function subjectSummary({ kernel, side, isPaired, launches, total }) {
  const fact = (label, value) => el("div", {}, el("dt", {}, label), el("dd", {}, value));
  const shape = (name) =>
    common(launches, (result) =>
      [..."xyz"]
        .map((axis) => result[`${name}.${axis}`])
        .join("×")
        .replace(/(×1)+$/, ""),
    );
  const { counters } = total;
  const isOne = launches.length < kernel.launches.length;
  const verdict = counters
    ? [el("b", {}, `Limited by ${total.limitedBy}. `), ADVICE[total.limiter]]
    : "A library's call runs on the host here. Its time comes from a formula, and it has no counters.";
  return el(
    "div.subject",
    {},
    el("h3", {}, isPaired && sideTag(side), kernelName(kernel.entry), sourceTags(total)),
    kernel.demangled.length > LONG_NAME && el("code", {}, kernel.demangled),
    el("p", {}, verdict),
    el(
      "dl",
      {},
      isOne
        ? fact("Launch", `number ${launches[0].number}`)
        : fact("Launches", whole(launches.length)),
      fact("Time", timeOf(total)),
      fact("Cycles", whole(total.cycles)),
      counters && [
        fact("Grid", shape("grid")),
        fact("Block", shape("block")),
        fact(
          "Registers",
          common(launches, (result) => result.registers),
        ),
        fact("Occupancy", percent(counters.achieved_occupancy)),
        fact("Warp instructions", prefixed(counters.warp_instructions)),
        fact(
          "Active lanes",
          figure(ratio(counters.thread_instructions, counters.warp_instructions)),
        ),
      ],
    ),
  );
}

function otherPicker() {
  const candidates = entries.filter((entry) => entry.of.at(-1) && entry.index !== selection.kernel);
  const option = (entry) =>
    el(
      "option",
      { value: entry.index, selected: entry.index === selection.other },
      splitName(entry.demangled).join("").slice(0, 100),
    );
  const onchange = ({ target }) =>
    select({ ...selection, other: target.value ? Number(target.value) : undefined });
  return (
    candidates.length > 0 &&
    el(
      "select",
      { onchange, "aria-label": "The kernel to compare it with" },
      el("option", { value: "" }, isComparison ? "Beside the same kernel of B" : "Compare with…"),
      candidates.map(option),
    )
  );
}

function detailSection() {
  const section = el("div", { id: "detail" });
  onSelection(() => {
    const subjects = subjectsOf(selection);
    const simulated = subjects.filter(({ total }) => total.counters);
    const widen =
      selectedLaunch() &&
      el(
        "button",
        { onclick: () => select({ ...selection, launch: undefined }) },
        "All its launches",
      );
    show(
      section,
      card(
        "subject",
        "Kernel in detail",
        el("span.tools", {}, widen, otherPicker()),
        el("div.pair", {}, subjects.map(subjectSummary)),
      ),
      simulated.length > 0 && [
        linesCard(simulated),
        el(
          "div.charts",
          {},
          rooflineCard(simulated),
          stallsCard(simulated),
          resourcesCard(simulated),
        ),
        memoryCard(simulated),
      ],
    );
  });
  return section;
}
