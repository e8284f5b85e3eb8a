// Each kernel's rate of work against its work for each byte, under what the GPU can do at most.

const PLOT = { width: 460, height: 300, left: 58, right: 450, top: 14, bottom: 260 };
const MAX_POINTS = 200;
const PRECISIONS = { tensor: "Tensor", fp16: "FP16", fp32: "FP32", fp64: "FP64" };

/** Integer kernels have no place on the usual roofline, so it can count instructions instead. */
const WORK = {
  flops: {
    unit: "FLOP",
    of: (counters) => sum(Object.keys(PRECISIONS), (kind) => counters[`flops.${kind}`]),
    roofs: ({ gpu, total }) =>
      Object.entries(PRECISIONS)
        .filter(([kind]) => kind === "fp32" || total.counters?.[`flops.${kind}`] > 0)
        .map(([kind, name]) => [name, gpu.peak_flops[kind]]),
  },
  instructions: {
    unit: "instruction",
    of: (counters) => counters.machine_instructions,
    roofs: ({ gpu }) => [["Issue", gpu.peak_instructions]],
  },
};

const TRAFFIC = {
  dram: { name: "DRAM", of: dramBytes, peak: (gpu) => gpu.peak_dram_bytes },
  l2: { name: "L2", of: l2Bytes, peak: (gpu) => gpu.peak_l2_bytes },
};

/** Maps whole decades around `values` onto pixels. */
function logScale(values, from, to) {
  const logs = values.filter((value) => value > 0 && isFinite(value)).map(Math.log10);
  const [low, high] = [Math.floor(Math.min(...logs) - 0.2), Math.ceil(Math.max(...logs) + 0.2)];
  const scale = (value) => from + ((Math.log10(value) - low) / (high - low)) * (to - from);
  const ticks = Array.from({ length: high - low + 1 }, (_, step) => 10 ** (low + step));
  const stride = Math.ceil(ticks.length / 8);
  return Object.assign(scale, {
    least: 10 ** low,
    ticks: ticks.filter((_, at) => at % stride === 0),
  });
}

function rooflinePlot(subjects, work, traffic) {
  const others = entries
    .slice(0, MAX_POINTS)
    .flatMap((entry) => entry.of)
    .filter((kernel) => kernel && !subjects.some((subject) => subject.total === kernel.total))
    .map((kernel) => ({ kernel, total: kernel.total }));
  const points = [...others.reverse(), ...subjects]
    .filter(
      ({ total }) => total.counters && work.of(total.counters) > 0 && total.counters.seconds > 0,
    )
    .map((point) => {
      const { counters } = point.total;
      return {
        ...point,
        intensity: work.of(counters) / traffic.of(counters),
        rate: work.of(counters) / counters.seconds,
      };
    });
  // Two runs on one GPU share their roofs.
  const roofs = [
    ...groups(
      runs.flatMap((run) =>
        work.roofs(run).map(([name, rate]) => ({ run, name, rate, slope: traffic.peak(run.gpu) })),
      ),
      (roof) => [roof.name, roof.rate, roof.slope].join(),
    ).values(),
  ]
    .map(([roof]) => roof)
    .filter((roof) => roof.rate > 0 && roof.slope > 0);
  if (roofs.length === 0) return hint("These statistics do not give the GPU's peak rates.");

  const ridges = roofs.flatMap((roof) =>
    [0.1, 10].map((factor) => (factor * roof.rate) / roof.slope),
  );
  const x = logScale([...points.map((it) => it.intensity), ...ridges], PLOT.left, PLOT.right);
  const y = logScale(
    [...points, ...roofs].map((it) => it.rate).concat(roofs.map((it) => it.slope * x.least)),
    PLOT.bottom,
    PLOT.top,
  );
  const label = `Roofline of ${counted(points.length, "kernel")}`;
  return [
    svg(
      "svg",
      { viewBox: `0 0 ${PLOT.width} ${PLOT.height}`, role: "img", "aria-label": label },
      axes(x, y, work, traffic),
      drawRoofs(roofs, x, y, traffic),
      points.map((point) => drawPoint(point, x, y, work, traffic)),
    ),
    points.some((point) => !isFinite(point.intensity)) &&
      hint(`A triangle has no ${traffic.name} traffic at all.`),
    subjects.some(({ total }) => work.of(total.counters) === 0) &&
      hint("This kernel has no floating-point work."),
  ];
}

function axes(x, y, work, traffic) {
  const text = (x, y, anchor, words, transform) =>
    svg("text", { x, y, "text-anchor": anchor, transform }, words);
  const rule = (x1, y1, x2, y2) => svg("line", { x1, y1, x2, y2, class: "rule" });
  return [
    x.ticks.map((it) => [
      rule(x(it), PLOT.top, x(it), PLOT.bottom),
      text(x(it), PLOT.bottom + 15, "middle", prefixed(it)),
    ]),
    y.ticks.map((it) => [
      rule(PLOT.left, y(it), PLOT.right, y(it)),
      text(PLOT.left - 5, y(it) + 4, "end", prefixed(it)),
    ]),
    text(
      (PLOT.left + PLOT.right) / 2,
      PLOT.height - 5,
      "middle",
      `${work.unit}s per byte of ${traffic.name} traffic`,
    ),
    text(-(PLOT.top + PLOT.bottom) / 2, 9, "middle", `${work.unit}s per second`, "rotate(-90)"),
  ];
}

/** The first run's labels go above their lines, and the second's below. */
function drawRoofs(roofs, x, y, traffic) {
  const hasTwoGpus = new Set(roofs.map((roof) => roof.name)).size < roofs.length;
  return roofs.map((roof, at) => {
    const [start, ridge] = [
      [x(x.least), y(roof.slope * x.least)],
      [x(roof.rate / roof.slope), y(roof.rate)],
    ];
    const style = `--colour:${hasTwoGpus ? sideColour(roof.run.index) : "var(--muted)"}`;
    const dy = hasTwoGpus && roof.run.index > 0 ? 14 : -5;
    const angle = (Math.atan2(ridge[1] - start[1], ridge[0] - start[0]) * 180) / Math.PI;
    const isNewSlope = roofs.findIndex((it) => it.slope === roof.slope) === at;
    return svg(
      "g",
      { class: "roof", style },
      svg("polyline", { points: [start, ridge, [PLOT.right, ridge[1]]].join(" ") }),
      svg(
        "text",
        { x: PLOT.right - 3, y: ridge[1], dy, "text-anchor": "end" },
        `${roof.name} ${prefixed(roof.rate)}/s`,
      ),
      isNewSlope &&
        svg(
          "text",
          { x: 22, dy, transform: `translate(${start}) rotate(${angle})` },
          `${traffic.name} ${bytes(roof.slope)}/s`,
        ),
    );
  });
}

function drawPoint({ kernel, total, side, intensity, rate }, x, y, work, traffic) {
  const radius = 3.5 + 4.5 * Math.sqrt(ratio(total.seconds, kernel.run.total.seconds));
  const isBounded = isFinite(intensity);
  const place = [isBounded ? x(intensity) : PLOT.right - radius, y(rate)];
  const density = isBounded ? `${figure(intensity)} per byte` : `no ${traffic.name} traffic`;
  const lines = () => [
    [runTag(kernel.run), kernelName(kernel.entry)],
    [`${prefixed(rate, ` ${work.unit}`)}/s, ${density} `, sourceTags(total)],
  ];
  const attributes = {
    class: side === undefined ? "point" : "point chosen",
    style: `--colour:${isComparison ? sideColour(kernel.run.index) : `var(${kernel.entry.colour})`}`,
    transform: `translate(${place})`,
    onmousemove: (event) => showTooltip(event, ...lines()),
    onmouseleave: hideTooltip,
    onclick: () => select({ kernel: kernel.entry.index }),
  };
  const triangle = `${-radius},${-radius} ${radius},0 ${-radius},${radius}`;
  return isBounded
    ? svg("circle", { ...attributes, r: radius })
    : svg("polygon", { ...attributes, points: triangle });
}

/** It starts with the axes that say the most of the first subject. */
function rooflineCard(subjects) {
  const { counters } = subjects[0].total;
  let work = WORK.flops.of(counters) > 0 ? "flops" : "instructions";
  let traffic = dramBytes(counters) < l2Bytes(counters) / 10 ? "l2" : "dram";
  const [tools, plot] = [el("span.tools"), el("div")];
  function draw() {
    show(
      tools,
      choice({ flops: "FLOPs", instructions: "Instructions" }, work, (it) => ((work = it), draw())),
      choice({ dram: "DRAM", l2: "L2" }, traffic, (it) => ((traffic = it), draw())),
    );
    show(plot, rooflinePlot(subjects, WORK[work], TRAFFIC[traffic]));
  }
  draw();
  return card("roofline", "Roofline", tools, plot);
}
