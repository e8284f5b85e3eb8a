#!/usr/bin/env python3
"""Run a folder's programs under the timing model and compare their cycles with a real GPU's.

Each must print its transcript and make the launches that the GPU recorded. The launches of one
kernel in one program are summed into one item. An item's net error is its error once the cycles of
an empty kernel, per launch, are taken from both sides.
"""

from __future__ import annotations

import argparse
import json
import math
import statistics
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import programs
import recordings
import scores
from recordings import Row
from scores import Failure

MICRO = Path(__file__).resolve().parent.parent / "timing" / "micro"


@dataclass(frozen=True)
class Launch:
    kernel: str
    cycles: int
    warp_instructions: int


@dataclass
class Item:
    program: str
    name: str
    launches: int = 0
    measured: int = 0
    simulated: int = 0

    def error(self, overhead: int = 0) -> float:
        # A tenth of the overhead is within the hardware's scatter: never divide by less.
        work = max(self.measured - self.launches * overhead, self.launches * overhead / 10)
        return 100 * (self.simulated - self.measured) / work

    def row(self) -> Row:
        return {
            "program": self.program,
            "item": self.name,
            "launches": str(self.launches),
            "measured_cycles": str(self.measured),
            "simulated_cycles": str(self.simulated),
            "error_pct": f"{self.error():.2f}",
        }


def read_stats(path: Path, rows: list[Row]) -> list[Launch]:
    """The launches in `path`, which must be the ones the hardware made."""
    try:
        entries = json.loads(path.read_text())["launches"]
        launches = [Launch(e["kernel"], e["cycles"], e["warp_instructions"]) for e in entries]
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise Failure(f"unreadable statistics: {error!r}") from error
    if len(launches) != len(rows):
        raise Failure(f"{len(launches)} launches reported, {len(rows)} wanted")
    for launch, row in zip(launches, rows):
        if launch.kernel != row["kernel"]:
            raise Failure(f"launch {row['launch']} is {launch.kernel}, wanted {row['kernel']}")
        if not all(type(n) is int and n > 0 for n in (launch.cycles, launch.warp_instructions)):
            raise Failure("cycles and warp_instructions must be positive integers")
    return launches


def simulate(source: Path, rows: list[Row], args: argparse.Namespace) -> tuple[list[Launch], float]:
    """Run one program; returns its launches and the wall seconds it took."""
    with tempfile.TemporaryDirectory() as scratch:
        stats = Path(scratch) / "stats.json"
        _, seconds = scores.run(source, args.size, ["--stats", str(stats)], args)
        return read_stats(stats, rows), seconds


def group(rows: list[Row], launches: list[Launch], args: argparse.Namespace) -> list[Item]:
    items: dict[str, Item] = {}
    for row, launch in zip(rows, launches):
        name = f"{row['launch']} {row['kernel']}" if args.each_launch else row["kernel"]
        item = items.setdefault(name, Item(row["program"], name))
        item.launches += 1
        item.measured += int(row["cycles"])
        item.simulated += launch.cycles
    return list(items.values())


def log_correlation(items: list[Item]) -> str:
    measured = [math.log(item.measured) for item in items]
    simulated = [math.log(item.simulated) for item in items]
    if len(set(measured)) < 2 or len(set(simulated)) < 2:
        return "undefined"
    return f"{statistics.correlation(measured, simulated):.4f}"


def parse_arguments() -> argparse.Namespace:
    parser = scores.parser(__doc__, "warplift run --timing --cold-caches")
    parser.add_argument("--size", choices=recordings.SIZES, default="small")
    parser.add_argument("--each-launch", action="store_true", help="make every launch an item")
    parser.add_argument("--max-error", type=float, metavar="PCT", help="limit on the mean error")
    parser.add_argument("--max-net-error", type=float, metavar="PCT", help="on the mean net error")
    parser.add_argument("--csv", type=Path, metavar="FILE", help="write the items there")
    return parser.parse_args()


def main() -> int:
    args = parse_arguments()
    sources = programs.find(args.folder, args.only)
    table = recordings.table(args.folder, args.gpu)
    empty = int(recordings.select(recordings.table(MICRO, args.gpu), program="launch")[0]["cycles"])
    items: list[Item] = []
    failed, instructions, seconds = 0, 0, 0.0
    print(f"{'program':18} launches {args.gpu:>10}  simulated    error      net  kernel")
    for source in sources:
        rows = recordings.select(table, program=source.stem, size=args.size)
        try:
            launches, took = simulate(source, rows, args)
        except Failure as failure:
            failed += 1
            print(f"FAIL {source.stem}: {failure}", flush=True)
            continue
        seconds += took
        instructions += sum(launch.warp_instructions for launch in launches)
        for item in group(rows, launches, args):
            items.append(item)
            cycles = f"{item.launches:8} {item.measured:10} {item.simulated:10}"
            errors = f"{item.error():+7.1f}% {item.error(empty):+7.1f}%"
            print(f"{item.program:18} {cycles} {errors}  {item.name}", flush=True)

    print(f"\n{len(items)} items from {len(sources) - failed} programs, {failed} failed")
    if not items:
        return 1
    if args.csv:
        recordings.write(args.csv, [item.row() for item in items])
    gross = scores.summarise("absolute error", [item.error() for item in items], args.max_error)
    net_errors = [item.error(empty) for item in items]
    net = scores.summarise(f"net of {empty} cycles per launch", net_errors, args.max_net_error)
    print(f"Pearson r of log cycles: {log_correlation(items)}")
    print(f"speed: {instructions / seconds:,.0f} warp instructions per second over {seconds:.1f} s")
    return 0 if gross and net and not failed else 1


if __name__ == "__main__":
    sys.exit(main())
