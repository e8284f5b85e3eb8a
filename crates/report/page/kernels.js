// The table of kernels, which can be sorted and filtered.

const KERNELS_SHOWN = 15;

/** A column that has a value for each run. `of` gives a kernel's number, by which it sorts. */
function runColumns(title, of, cell, selector = "td.number") {
  return runs.map((run) => ({
    title: [title, runTag(run)],
    selector,
    key: (entry) => (entry.of[run.index] ? (of(entry.of[run.index].total) ?? -1) : -1),
    cell: (entry) => (entry.of[run.index] ? cell(entry.of[run.index]) : el("span.muted", {}, "–")),
  }));
}

function kernelColumns() {
  const longest = most(
    runs.flatMap((run) => run.kernels),
    (kernel) => kernel.total.seconds,
  );
  const timeCell = ({ total, run, entry }) =>
    el(
      "span.measure",
      {},
      el("span", {}, timeOf(total)),
      bar(total.seconds / longest, isComparison ? sideColour(run.index) : `var(${entry.colour})`),
      el("span.muted", {}, percent(ratio(total.seconds, run.total.seconds))),
    );
  const tags = (kernel) => {
    const kinds = new Set(findingsOf(kernel).map((finding) => finding.kind));
    return [
      sourceTags(kernel.total),
      [...kinds].map((kind) => el(`span.tag.${kind}`, {}, FAULTS[kind].name)),
    ];
  };
  const limitCell = ({ of }) => {
    const cells = of
      .filter(Boolean)
      .map((kernel) => [kernel.run, el("span", {}, kernel.total.limitedBy, " ", tags(kernel))]);
    const isAlike = cells.every(([, cell]) => cell.isEqualNode(cells[0][1]));
    return isAlike ? cells[0][1] : cells.map(([run, cell]) => el("div", {}, runTag(run), cell));
  };
  const occupancy = (total) => total.counters?.achieved_occupancy;
  const dramRate = (total) =>
    total.counters && ratio(dramBytes(total.counters), total.counters.seconds);
  const mean = (total) => total.seconds / total.launches;
  const times = ({ of }) => of.map((kernel) => kernel?.total.seconds ?? 0);
  const launches = ({ of }) =>
    [...new Set(of.map((kernel) => whole(kernel?.total.launches ?? 0)))].join(" / ");

  const name = {
    title: "Kernel",
    selector: "td.kernel",
    cell: (entry) => el("button", {}, kernelName(entry)),
  };
  const time = runColumns("Time", (total) => total.seconds, timeCell, "td.time");
  const count = {
    title: "Launches",
    selector: "td.number",
    key: (entry) => most(entry.of, (kernel) => kernel?.total.launches ?? 0),
    cell: launches,
  };
  const limit = { title: "Limited by", selector: "td.limit", cell: limitCell };
  if (isComparison) {
    const key = (entry) => times(entry)[1] - times(entry)[0];
    return [
      name,
      ...time,
      { title: "Change", selector: "td.number", key, cell: (it) => change(...times(it)) },
      count,
      limit,
    ];
  }
  return [
    name,
    ...time,
    count,
    ...runColumns("Each", mean, ({ total }) => timeOf(total, mean(total))),
    ...runColumns(
      "Occupancy",
      occupancy,
      ({ total }) => total.counters && percent(occupancy(total)),
    ),
    ...runColumns("DRAM", dramRate, ({ total }) => total.counters && `${bytes(dramRate(total))}/s`),
    limit,
  ];
}

function kernelsCard() {
  const [columns, frame] = [kernelColumns(), el("div")];
  const filter = el("input", {
    type: "search",
    placeholder: "Filter by name",
    "aria-label": "Filter by name",
    oninput: draw,
  });
  let [sorted, direction] = [null, 1];

  function sortBy(column) {
    [sorted, direction] = [column, column === sorted ? -direction : 1];
    draw();
  }
  function heading(column) {
    const order = column === sorted && (direction > 0 ? "descending" : "ascending");
    const label = column.key
      ? el("button", { onclick: () => sortBy(column) }, column.title)
      : column.title;
    return el(column.selector.replace("td", "th"), { "aria-sort": order }, label);
  }
  function row(entry) {
    const attributes = {
      "data-kernel": entry.index,
      "aria-selected": String(entry.index === selection.kernel),
      onclick: () => select({ kernel: entry.index }, "detail"),
    };
    return el(
      "tr",
      attributes,
      columns.map((column) => el(column.selector, {}, column.cell(entry))),
    );
  }
  function draw() {
    const wanted = filter.value.toLowerCase();
    const shown = entries.filter((entry) =>
      `${entry.demangled} ${entry.name}`.toLowerCase().includes(wanted),
    );
    if (sorted) shown.sort(descending((entry) => direction * sorted.key(entry)));
    show(frame, longTable(columns.map(heading), shown, row, KERNELS_SHOWN, "kernels"));
  }

  draw();
  onSelection(() => {
    for (const row of frame.querySelectorAll("tbody tr")) {
      row.setAttribute("aria-selected", Number(row.dataset.kernel) === selection.kernel);
    }
  });
  return card("kernels", "Kernels by time", entries.length > KERNELS_SHOWN / 2 && filter, frame);
}
