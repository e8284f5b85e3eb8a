#!/usr/bin/env python3
"""On a real GPU, measure a folder's programs and write the medians to GPU.csv beside them.

`launches` takes every launch's cycles and counters from Nsight Compute. `events` takes the times
that the programs report themselves. Rows of other programs and sizes are kept. Every run must print
the program's transcript; if there is none yet, the first run's output becomes it.
"""

from __future__ import annotations

import argparse
import re
import statistics
import sys
from collections import defaultdict
from pathlib import Path

import nsight
import programs
import recordings
import transcripts
from recordings import Row

LAUNCH_COLUMNS = """
    program size launch kernel grid block registers shared_bytes cycles active_cycles duration_ns
    sm_mhz warp_instructions thread_instructions l1_load_sectors l1_load_hit_sectors l2_read_sectors
    l2_write_sectors l2_hit_rate_pct dram_read_bytes dram_write_bytes shared_bank_conflicts
    achieved_occupancy_pct cycles_spread_pct timing_runs shared_config_bytes l2_read_sectors_from_sm
    l2_write_sectors_from_sm
"""
FIGURES_HEADING = """# In-kernel clock readings of an {gpu}

What the programs write to stderr: SM cycles of the slowest block, loop and address instructions
included. An operation named with two verbs is that pair. [The method](../README.md) has the rest.

| program | test | unit | readings |
| --- | --- | --- | --- |
"""


def build(sources: list[Path], flags: str) -> list[Path]:
    binaries = []
    for built in programs.build_all(sources, [flags]):
        if isinstance(built, programs.BuildError):
            sys.exit(str(built))
        binaries += built
    return binaries


def hold_to_transcript(source: Path, size: str, stdout: str) -> None:
    path = recordings.transcript(source, size)
    if not path.exists():
        path.write_text(stdout)
    if difference := transcripts.first_difference(path.read_text(), stdout):
        sys.exit(f"{path.name} differs at {difference}")


def spread_pct(values: list[float]) -> str:
    return f"{100 * (max(values) - min(values)) / statistics.median(values):.1f}"


def merge(path: Path, rows: list[Row]) -> None:
    def run_of(row: Row) -> tuple[str, int]:
        return row["program"], recordings.SIZES.index(row.get("size", "fixed"))

    replaced = set(map(run_of, rows))
    before = recordings.read(path) if path.exists() else []
    kept = [row for row in before if run_of(row) not in replaced]
    recordings.write(path, sorted(kept + rows, key=run_of))
    print(f"{path}: {len(rows)} rows recorded, {len(kept)} kept")


def summarise_launch(counted: Row, timed: list[Row]) -> Row:
    if any(run["kernel"] != counted["kernel"] for run in timed):
        sys.exit(f"the runs disagree on when {counted['kernel']} is launched")
    values = {column: [float(run[column]) for run in timed] for column in nsight.TIME}
    shared = int(counted["static_shared_bytes"]) + int(counted["dynamic_shared_bytes"])
    return {
        **counted,
        **{column: f"{statistics.median(runs):.0f}" for column, runs in values.items()},
        "sm_mhz": f"{statistics.median(values['sm_hz']) / 1e6:.0f}",
        "shared_bytes": str(shared),
        "cycles_spread_pct": spread_pct(values["cycles"]),
        "timing_runs": str(len(timed)),
    }


def figure_lines(program: str, runs: list[nsight.Profile]) -> list[str]:
    """Markdown rows of the clock readings that a program reported through `micro.h`."""
    tests = defaultdict(list)
    found = [re.findall(r"^\d+ (\S+) (\S+): (\S+) (\S+)$", r.stderr, re.MULTILINE) for r in runs]
    for same in zip(*found, strict=True):
        test, setting, _, unit = same[0]
        value = statistics.median(float(reading[2]) for reading in same)
        tests[test, unit].append(f"{setting} **{value:g}**")
    return [f"| {program} | {t} | {unit} | {', '.join(v)} |\n" for (t, unit), v in tests.items()]


def record_launches(sources: list[Path], args: argparse.Namespace) -> None:
    libraries = build(sources, nsight.LIBRARY_FLAGS)
    metrics = [nsight.COUNTERS] + [nsight.TIME] * args.runs
    passes = [nsight.profile(libraries, args.size, wanted) for wanted in metrics]
    rows, figures = [], []
    for source, counted, *timed in zip(sources, *passes, strict=True):
        for run in (*timed, counted):
            hold_to_transcript(source, args.size, run.stdout)
        launches = zip(counted.launches, *(run.launches for run in timed), strict=True)
        for number, (counters, *times) in enumerate(launches):
            row = summarise_launch(counters, times)
            row.update(program=source.stem, size=args.size, launch=str(number))
            rows.append({column: row[column] for column in LAUNCH_COLUMNS.split()})
        figures += figure_lines(source.stem, timed)
    table = recordings.table(args.folder, args.gpu)
    merge(table, rows)
    # The page is written whole, so a part of the folder must not replace it.
    if figures and not args.only:
        heading = FIGURES_HEADING.format(gpu=args.gpu.upper())
        table.with_suffix(".md").write_text(heading + "".join(figures))


def record_events(sources: list[Path], args: argparse.Namespace) -> None:
    rows = []
    for source, binary in zip(sources, build(sources, ""), strict=True):
        readings = defaultdict(list)
        for _ in range(args.runs):
            outcome = programs.run([str(binary)], source.parent, seconds=60)
            if problem := outcome.problem():
                sys.exit(f"{source.stem}: {problem}")
            hold_to_transcript(source, "fixed", outcome.stdout)
            for label, time in recordings.event_readings(outcome.stderr).items():
                readings[label].append(time)
        rows += [
            {
                "program": source.stem,
                "reading": label,
                "microseconds": f"{statistics.median(times):.3f}",
                "spread_pct": spread_pct(times),
                "runs": str(len(times)),
            }
            for label, times in readings.items()
        ]
    merge(recordings.table(args.folder, args.gpu), rows)


def main() -> None:
    methods = {"launches": record_launches, "events": record_events}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("method", choices=methods)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--gpu", required=True, help="names the table, such as h100")
    parser.add_argument("--size", choices=recordings.SIZES, default="small", help="for launches")
    parser.add_argument("--runs", type=int, default=5, help="timed runs of each program")
    parser.add_argument("--only", default="", help="regex on program names")
    args = parser.parse_args()
    methods[args.method](programs.find(args.folder, args.only), args)


if __name__ == "__main__":
    main()
