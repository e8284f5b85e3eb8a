// The runs, as `page.rs` packs them, and sums over any set of their launches.

const SECTOR_BYTES = 32;
const KERNEL_COLOURS = 8;

/** An access stands out once it takes half as much again as it needs. */
const WASTE_THRESHOLD = 0.5;

function unpackRun(packed, index) {
  const run = { ...packed, index };
  const results = packed.results.map((row) =>
    Object.fromEntries(packed.columns.map((it, at) => [it, row[at]])),
  );
  run.kernels = packed.kernels.map((kernel) => ({ ...kernel, run, launches: [] }));
  run.launches = packed.launches.map(
    ([number, kernel, device, stream, start, end, result], index) => {
      const launch = {
        index,
        number,
        kernel: run.kernels[kernel],
        device,
        stream,
        start,
        end,
        result: results[result],
      };
      launch.kernel.launches.push(launch);
      return launch;
    },
  );
  for (const kernel of run.kernels) {
    kernel.total = totalOf(kernel.launches);
    kernel.code = kernel.code && unpackCode(kernel);
  }
  run.total = totalOf(run.launches);
  return run;
}

/** Counts add up, and shares are averaged over cycles. `counters` is null if nothing was simulated. */
function totalOf(launches) {
  const results = launches.map((launch) => launch.result);
  const simulated = results.filter((result) => result.source === "simulation");
  const total = {
    launches: launches.length,
    seconds: sum(results, (result) => result.seconds),
    cycles: sum(results, (result) => result.cycles),
    hasEstimate: simulated.length < results.length,
    isSampled: simulated.some((result) => result.simulated_share < 1),
    counters: null,
  };
  if (simulated.length === 0) return total;

  const cycles = sum(simulated, (result) => result.cycles);
  total.counters = {};
  for (const key of Object.keys(simulated[0]).filter(
    (key) => typeof simulated[0][key] === "number",
  )) {
    const isShare = key.startsWith("utilisation.") || key === "achieved_occupancy";
    total.counters[key] = sum(
      simulated,
      (result) => result[key] * (isShare ? ratio(result.cycles, cycles) : 1),
    );
  }
  const byLimiter = [...groups(simulated, (result) => result.limiter).values()];
  const [[{ limiter, limited_by }]] = byLimiter.sort(
    descending((group) => sum(group, (it) => it.cycles)),
  );
  return { ...total, limiter, limitedBy: limited_by };
}

function groups(items, keyOf) {
  const found = new Map();
  for (const item of items) {
    const key = keyOf(item);
    if (!found.has(key)) found.set(key, []);
    found.get(key).push(item);
  }
  return found;
}

const dramBytes = (counters) => counters["dram.read_bytes"] + counters["dram.write_bytes"];
const l2WrittenBytes = (counters) =>
  SECTOR_BYTES * (counters["l2.write_sectors"] + counters["l2.atomic_sectors"]);
const l2Bytes = (counters) => SECTOR_BYTES * counters["l2.read_sectors"] + l2WrittenBytes(counters);

/** The kernel's PTX lines, and the same gathered by the source line that they come from. */
function unpackCode(kernel) {
  const { lines, sources, launches } = kernel.code;
  const all = {
    cycles: sum(lines, (line) => line.cycles),
    sectors: sum(lines, (line) => line.sectors),
    // Lines do not count these, and after a crash they cover fewer launches than the counters.
    passes: kernel.total.counters?.["shared.wavefronts"] * ratio(launches, kernel.launches.length),
  };
  const rowOf = (place, parts) => ({ ...place, kernel, ...measure(parts, all) });
  const ptx = lines.map((line) =>
    rowOf({ line: line.line, text: line.text, source: line.source }, [line]),
  );
  const bySource = groups(ptx.keys(), (at) => lines[at].source);
  const source = [...sources.entries(), [null, { text: "Instructions with no source line" }]]
    .filter(([index]) => sources.length > 0 && bySource.has(index))
    .map(([index, place]) => {
      const parts = bySource.get(index);
      return rowOf(
        { ...place, ptx: parts.map((at) => ptx[at]) },
        parts.map((at) => lines[at]),
      );
    });
  return { launches, ptx, source };
}

/**
 * The figures of some PTX lines together. A fault's `factor` counts only the instructions that have
 * it, so that a good load does not hide a bad store on the same line. Its `share` is how much of the
 * kernel's traffic of that kind it wastes.
 */
function measure(lines, all) {
  const scattered = lines.filter((line) => line.sectors > line.needed_sectors);
  const excess = sum(scattered, (line) => line.sectors - line.needed_sectors);
  const conflicting = lines.filter((line) => line.bank_conflicts > 0);
  const conflicts = sum(conflicting, (line) => line.bank_conflicts);
  const fault = (culprits, count, needed, traffic) => {
    const factor = ratio(count, sum(culprits, needed));
    return {
      culprits,
      count,
      factor,
      share: ratio(count, traffic),
      isGrave: factor >= WASTE_THRESHOLD,
    };
  };
  const cycles = sum(lines, (line) => line.cycles);
  return {
    cycles,
    share: ratio(cycles, all.cycles),
    executions: most(lines, (line) => line.executions),
    uncoalesced: fault(scattered, excess, (line) => line.needed_sectors, all.sectors),
    conflicts: fault(conflicting, conflicts, (line) => line.executions, all.passes),
  };
}

/** One entry for each kernel's name, longest first. `of` has the kernel in each run that launched it. */
function joinKernels(runs) {
  const joined = [
    ...groups(
      runs.flatMap((run) => run.kernels),
      (kernel) => kernel.name,
    ).values(),
  ];
  joined.sort(descending((kernels) => most(kernels, (kernel) => kernel.total.seconds)));
  return joined.map((kernels, index) => {
    const entry = {
      index,
      name: kernels[0].name,
      demangled: kernels[0].demangled,
      colour: index < KERNEL_COLOURS ? `--kernel-${index}` : "--kernel-other",
      of: runs.map((run) => kernels.find((kernel) => kernel.run === run)),
    };
    kernels.forEach((kernel) => (kernel.entry = entry));
    return entry;
  });
}

const runs = JSON.parse(document.getElementById("runs").textContent).map(unpackRun);
const entries = joinKernels(runs);
const isComparison = runs.length > 1;
