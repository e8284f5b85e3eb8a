// What the reader has chosen. It is kept in the address, so that a link leads to it.

/** Indices: `kernel` and `other` into `entries`, and `launch` into the launches of `run`. */
let selection = { kernel: 0 };
const observers = [];

const onSelection = (observer) => observers.push(observer);
const selectedLaunch = () => runs[selection.run]?.launches[selection.launch];

/** Chooses something, and scrolls to the element `target`, if one is named. */
function select(chosen, target) {
  const isKnown = (index) => entries[index] !== undefined;
  selection = {
    ...chosen,
    kernel: isKnown(chosen.kernel) ? chosen.kernel : 0,
    other: isKnown(chosen.other) ? chosen.other : undefined,
  };
  hideTooltip();
  observers.forEach((observer) => observer());
  document.getElementById(target)?.scrollIntoView();
}

function keepSelectionInAddress() {
  const given = [...new URLSearchParams(location.hash.slice(1))];
  select(Object.fromEntries(given.map(([name, value]) => [name, Number(value)])));
  onSelection(() => {
    const known = Object.entries(selection).filter(([, value]) => value !== undefined);
    history.replaceState(null, "", `#${new URLSearchParams(known)}`);
  });
}
