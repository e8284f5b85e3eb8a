// Puts the page together.

document.title = `${runs.map((run) => run.name).join(" and ")}: warplift report`;
show(
  document.querySelector("main"),
  el("div.runs", {}, runs.map(runSummary)),
  entries.length === 0
    ? card(
        "empty",
        "No launch was timed",
        hint("The program launched no kernel, or the options chose none."),
      )
    : [findingsCard(), kernelsCard(), timelineCard(), detailSection()],
  el(
    "footer",
    {},
    "Predicted by warplift's timing model, not measured on a GPU. Kernels are timed one at a time, without overlap.",
  ),
  tooltip,
);
if (entries.length > 0) keepSelectionInAddress();
