#!/usr/bin/env python3
"""Draw simulated against measured cycles from the files that `accuracy.py --csv` writes.

It needs matplotlib. Programs that the model was tuned on get one panel, and the others another.
"""

from __future__ import annotations

import argparse
import statistics
from pathlib import Path

import matplotlib.pyplot as plt  # type: ignore[import-not-found, unused-ignore]
import recordings

BAND = 0.15  # shaded on each side of the diagonal


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("svg", type=Path)
    parser.add_argument("--tuned", type=Path, nargs="+", required=True, metavar="CSV")
    parser.add_argument("--untuned", type=Path, nargs="+", required=True, metavar="CSV")
    args = parser.parse_args()
    tables = {path: recordings.read(path) for path in args.tuned + args.untuned}
    columns = ("measured_cycles", "simulated_cycles")
    cycles = [int(row[column]) for rows in tables.values() for row in rows for column in columns]
    low, high = min(cycles) / 1.5, max(cycles) * 1.5

    # A fixed salt, and no date below, make the same items give the same file.
    plt.rcParams.update({"svg.hashsalt": "warplift", "svg.fonttype": "none"})
    figure, panels = plt.subplots(1, 2, figsize=(10, 5.4), layout="constrained")
    for panel, (title, paths) in zip(
        panels, {"Tuned": args.tuned, "Untuned": args.untuned}.items()
    ):
        edges = ([low * factor, high * factor] for factor in (1 - BAND, 1 + BAND))
        panel.fill_between([low, high], *edges, color="0.9", label=f"within {BAND:.0%}")
        panel.plot([low, high], [low, high], color="0.5", linewidth=0.7)
        for path, marker in zip(paths, "o^sDvP" * len(paths)):
            rows = tables[path]
            error = statistics.mean(abs(float(row["error_pct"])) for row in rows)
            points = ([int(row[column]) for row in rows] for column in columns)
            label = f"{path.stem}: mean error {error:.1f}%"
            panel.plot(*points, marker, markersize=4, alpha=0.8, label=label)
        panel.set(title=title, xlabel="Measured cycles", ylabel="Simulated cycles")
        panel.set(xscale="log", yscale="log", xlim=(low, high), ylim=(low, high), aspect="equal")
        panel.legend(loc="upper left", frameon=False)
    figure.savefig(args.svg, format="svg", metadata={"Date": None})


if __name__ == "__main__":
    main()
