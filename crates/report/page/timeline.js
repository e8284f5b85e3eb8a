// Launches on the simulated clock. It is a canvas, since there may be very many.

const [LANE_HEIGHT, LANE_GAP, AXIS_HEIGHT] = [26, 6, 22];

/** A run with more streams than this gets one lane for each device. */
const MAX_LANES = 8;

/** The shortest span that can be shown, in seconds. */
const LEAST_SPAN = 1e-7;

function lanesOf(run) {
  const hasDevices = run.launches.some((launch) => launch.device > 0);
  const byStream = (it) => `${hasDevices ? `GPU ${it.device}, s` : "S"}tream ${it.stream}`;
  let lanes = groups(run.launches, byStream);
  if (lanes.size > MAX_LANES) lanes = groups(run.launches, (launch) => `GPU ${launch.device}`);
  return [...lanes]
    .sort(([a], [b]) => a.localeCompare(b, "en", { numeric: true }))
    .map(([label, launches]) => ({ run, label, launches }));
}

/** A round step that cuts `span` into at most `count` parts. */
function tickStep(span, count) {
  const decade = 10 ** Math.floor(Math.log10(span / count));
  return decade * [1, 2, 5, 10].find((factor) => span / (decade * factor) <= count * 1.001);
}

class Timeline {
  constructor() {
    this.lanes = runs.flatMap(lanesOf);
    const launches = runs.flatMap((run) => run.launches);
    this.first = launches.reduce((first, launch) => Math.min(first, launch.start), Infinity);
    this.last = Math.max(
      most(launches, (launch) => launch.end),
      this.first + LEAST_SPAN,
    );
    [this.from, this.to] = [this.first, this.last];
    this.height = this.lanes.length * (LANE_HEIGHT + LANE_GAP) + AXIS_HEIGHT;
    this.canvas = el("canvas", {
      style: `height:${this.height}px`,
      role: "img",
      "aria-label": `A timeline of ${counted(launches.length, "launch", "launches")}`,
      onmousedown: (event) => (this.drag = [event.offsetX, event.offsetX]),
      onmousemove: (event) => this.move(event),
      onmouseup: (event) => this.release(event),
      onmouseleave: (event) => (
        hideTooltip(),
        this.isDragging() ? this.release(event) : (this.drag = null)
      ),
    });
    this.canvas.addEventListener("wheel", (event) => this.wheel(event), { passive: false });
    new ResizeObserver(() => this.draw()).observe(this.canvas);
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => this.draw());
    onSelection(() => this.draw());
  }

  timeAt(x) {
    return this.from + (x / this.canvas.clientWidth) * (this.to - this.from);
  }

  isDragging() {
    return this.drag && Math.abs(this.drag[1] - this.drag[0]) > 4;
  }

  view(from, to) {
    const span = Math.min(Math.max(to - from, LEAST_SPAN), this.last - this.first);
    this.from = Math.max(Math.min(from, this.last - span), this.first);
    this.to = this.from + span;
    this.draw();
  }

  zoom(factor, centre = (this.from + this.to) / 2) {
    this.view(centre - (centre - this.from) * factor, centre + (this.to - centre) * factor);
  }

  wheel(event) {
    const shift = this.timeAt(event.deltaX) - this.from;
    if (event.ctrlKey) this.zoom(Math.exp(event.deltaY / 200), this.timeAt(event.offsetX));
    else if (Math.abs(event.deltaX) > Math.abs(event.deltaY))
      this.view(this.from + shift, this.to + shift);
    else return;
    event.preventDefault();
  }

  launchAt({ offsetX, offsetY }) {
    const launches = this.lanes[Math.floor(offsetY / (LANE_HEIGHT + LANE_GAP))]?.launches ?? [];
    const within = (from, to) =>
      launches.find((launch) => launch.start <= to && launch.end >= from);
    const [before, at, after] = [-2, 0, 2].map((pixels) => this.timeAt(offsetX + pixels));
    return within(at, at) ?? within(before, after);
  }

  move(event) {
    if (this.drag) {
      this.drag[1] = event.offsetX;
      this.draw();
    }
    const launch = !this.isDragging() && this.launchAt(event);
    if (!launch) return hideTooltip();
    const total = totalOf([launch]);
    const summary = [
      `Launch ${launch.number}: ${timeOf(total)}, from ${duration(launch.start)} `,
      sourceTags(total),
    ];
    showTooltip(
      event,
      kernelName(launch.kernel.entry),
      summary,
      total.limitedBy && `Limited by ${total.limitedBy}`,
    );
  }

  release(event) {
    const span = this.isDragging() && this.drag.map((x) => this.timeAt(x)).sort((a, b) => a - b);
    this.drag = null;
    if (span) return this.view(...span);
    const launch = this.launchAt(event);
    if (launch)
      select({
        kernel: launch.kernel.entry.index,
        run: launch.kernel.run.index,
        launch: launch.index,
      });
  }

  draw() {
    const width = this.canvas.clientWidth;
    Object.assign(this.canvas, {
      width: width * devicePixelRatio,
      height: this.height * devicePixelRatio,
    });
    const pen = this.canvas.getContext("2d");
    pen.scale(devicePixelRatio, devicePixelRatio);
    const [style, colours] = [getComputedStyle(this.canvas), {}];
    const ink = (name) => (pen.fillStyle = colours[name] ??= style.getPropertyValue(name));
    const xOf = (time) => ((time - this.from) / (this.to - this.from)) * width;
    Object.assign(pen, { font: `12px ${style.fontFamily}`, textBaseline: "middle" });

    this.drawAxis(pen, ink, xOf, width);
    this.lanes.forEach((lane, at) =>
      this.drawLane(pen, ink, xOf, width, lane, at * (LANE_HEIGHT + LANE_GAP)),
    );
    if (this.isDragging()) {
      ink("--drag");
      pen.fillRect(this.drag[0], 0, this.drag[1] - this.drag[0], this.height - AXIS_HEIGHT);
    }
  }

  drawAxis(pen, ink, xOf, width) {
    const step = tickStep(this.to - this.from, Math.max(width / 110, 2));
    for (let tick = Math.ceil(this.from / step); tick * step <= this.to; tick++) {
      const [x, label] = [
        Math.round(xOf(tick * step)),
        duration(tick * step, (it) => Number(it.toPrecision(9))),
      ];
      ink("--rule");
      pen.fillRect(x, 0, 1, this.height - 4);
      ink("--muted");
      if (x + 4 + pen.measureText(label).width < width)
        pen.fillText(label, x + 4, this.height - 10);
    }
  }

  drawLane(pen, ink, xOf, width, lane, top) {
    const chosen = selectedLaunch();
    let drawn = -Infinity;
    for (const launch of lane.launches) {
      const left = Math.max(Math.floor(xOf(launch.start)), -1);
      const right = Math.min(Math.max(Math.floor(xOf(launch.end)), left + 1), width + 1);
      // Of the launches in one pixel, the first stands for all.
      if (launch.end < this.from || left > width || (right <= drawn && launch !== chosen)) continue;
      drawn = right;
      const { entry } = launch.kernel;
      const length = right - left - (right - left > 3);
      const isEstimate = launch.result.source === "estimate";
      const isRough = isEstimate || launch.result.simulated_share < 1;
      ink(entry.colour);
      pen.globalAlpha = isRough ? 0.3 : 1;
      pen.fillRect(left, top, length, LANE_HEIGHT);
      pen.globalAlpha = 1;
      ink("--text");
      if (launch === chosen) pen.fillRect(left, top + LANE_HEIGHT + 1, Math.max(length, 3), 3);
      if (length > 44) {
        const note = isRough ? (isEstimate ? "estimate: " : "sampled: ") : "";
        if (!isRough) ink("--on-colour");
        pen.fillText(
          fitText(pen, note + splitName(entry.demangled)[0], length - 12),
          left + 6,
          top + LANE_HEIGHT / 2,
        );
      }
    }
  }
}

function fitText(pen, text, width) {
  const share = width / pen.measureText(text).width;
  return share >= 1 ? text : `${text.slice(0, Math.max(text.length * share - 2, 1))}…`;
}

function timelineCard() {
  const timeline = new Timeline();
  const button = (label, title, onclick) =>
    el("button", { title, "aria-label": title, onclick }, label);
  const tools = [
    hint("Drag to zoom, click to see one launch. Gaps are copies and launch costs."),
    el(
      "span.choice",
      {},
      button("−", "Zoom out", () => timeline.zoom(2)),
      button("+", "Zoom in", () => timeline.zoom(0.5)),
      button("All", "Show the whole run", () => timeline.view(timeline.first, timeline.last)),
    ),
  ];
  const style = `height:${LANE_HEIGHT}px;margin-bottom:${LANE_GAP}px`;
  const labels = timeline.lanes.map((lane) => el("div", { style }, runTag(lane.run), lane.label));
  return card(
    "timeline",
    "Timeline",
    tools,
    el("div.lanes", {}, el("div", {}, labels), timeline.canvas),
  );
}
