#!/usr/bin/env python3
"""Measure the timing model's speed on a folder's programs, and the fast mode's gain and error.

Time is the processor's, for the whole process. Each program must print its transcript in both
modes. An error is in the cycles of one kernel's launches, against the full model.
"""

from __future__ import annotations

import argparse
import json
import resource
import statistics
import sys
import tempfile
from collections import Counter
from dataclasses import asdict, dataclass
from pathlib import Path

import programs
import recordings
import scores


@dataclass(frozen=True)
class Run:
    seconds: float
    instructions: int
    cycles: dict[str, int]


def children_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def simulate(source: Path, options: list[str], args: argparse.Namespace) -> Run:
    programs.build(source, args.nvcc_flags)
    with tempfile.TemporaryDirectory() as scratch:
        stats = Path(scratch) / "stats.json"
        before = children_seconds()
        scores.run(source, args.size, [*options, "--stats", str(stats)], args)
        seconds = children_seconds() - before
        launches = json.loads(stats.read_text())["launches"]
    cycles: Counter[str] = Counter()
    for launch in launches:
        cycles[launch["kernel"]] += launch["cycles"]
    return Run(seconds, sum(launch["warp_instructions"] for launch in launches), dict(cycles))


def simulate_fully(source: Path, args: argparse.Namespace) -> Run:
    if not args.keep:
        return simulate(source, [], args)
    kept = args.keep / f"{source.stem}.{args.size}.json"
    if not kept.exists():
        args.keep.mkdir(parents=True, exist_ok=True)
        kept.write_text(json.dumps(asdict(simulate(source, [], args))))
    return Run(**json.loads(kept.read_text()))


def rate(runs: list[Run]) -> float:
    return sum(run.instructions for run in runs) / sum(run.seconds for run in runs) / 1e6


def main() -> int:
    parser = scores.parser(__doc__, "warplift run --timing --cold-caches")
    parser.add_argument("--size", choices=recordings.SIZES, default="medium")
    parser.add_argument("--fast", action="store_true", help="also run with --fast-timing")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="save full runs, or reuse them")
    args = parser.parse_args()

    full: list[Run] = []
    fast: list[Run] = []
    errors: list[float] = []
    print(f"{'program':18} seconds   M/s" + "    fast  speed-up  errors" * args.fast)
    for source in programs.find(args.folder, args.only):
        try:
            full.append(simulate_fully(source, args))
            fast += [simulate(source, ["--fast-timing"], args)] if args.fast else []
        except (scores.Failure, programs.BuildError) as failure:
            sys.exit(f"FAIL {source.stem}: {failure}")
        line = f"{source.stem:18} {full[-1].seconds:7.2f} {rate(full[-1:]):5.1f}"
        if args.fast:
            own = [100 * (fast[-1].cycles[k] / it - 1) for k, it in full[-1].cycles.items()]
            errors += own
            line += f" {fast[-1].seconds:7.2f} {full[-1].seconds / fast[-1].seconds:9.1f} "
            line += "".join(f" {error:+.1f}%" for error in own)
        print(line, flush=True)

    print(f"\nfull: {rate(full):.1f} million warp instructions a second")
    if args.fast:
        gain = sum(run.seconds for run in full) / sum(run.seconds for run in fast)
        mean = statistics.geometric_mean(a.seconds / b.seconds for a, b in zip(full, fast))
        print(
            f"fast: {rate(fast):.1f} million, {gain:.1f} times in all, {mean:.1f} by geometric mean"
        )
        scores.summarise(f"error of {len(errors)} kernels", errors, None)
    return 0


if __name__ == "__main__":
    sys.exit(main())
