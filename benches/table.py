#!/usr/bin/env python3
"""Measure warplift's speed against each of its yardsticks, and print one table.

It needs `warplift` (a release build) and `nvcc` on PATH, and PoCL: see throughput/bench.py --help.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import workloads

HERE = Path(__file__).resolve().parent

# What was measured, and its figure.
Row = tuple[str, str]


def start_up_seconds(side: dict[str, Any]) -> float:
    kernels = side["kernels"].values()
    return float(side["load_s"] + sum(it["first_s"] - it["warm_s"] for it in kernels))


def beside_pocl(threads: int) -> Iterator[Row]:
    options = ["--compare", "warplift run --", "--json", f"--threads={threads}"]
    output = subprocess.check_output([sys.executable, HERE / "throughput" / "bench.py", *options])
    report = json.loads(output)
    ratios, on = report["ratios"], f"on {threads} thread{'s' * (threads > 1)}"
    each = ", ".join(f"{name} {ratio:.2f}" for name, ratio in ratios.items())
    yield f"PoCL's time over ours, {on}", f"**{report['geomean']:.2f}** ({each})"
    ours, pocl = (start_up_seconds(report[side]) for side in ("ours", "pocl"))
    yield f"Our loading and compiling over PoCL's, {on}", f"**{ours / pocl:.3f}** ({ours:.2f} s)"


def large_workloads() -> Row:
    rates = workloads.rates([], runs=2)
    each = ", ".join(f"{name} {rate:.0f}" for name, rate in rates.items())
    mean = statistics.geometric_mean(rates.values())
    return "Large workloads, million warp instructions a second", f"**{mean:.0f}** ({each})"


def criterion_rates(pattern: str) -> dict[str, float]:
    """The elements a second of each benchmark that matches."""
    with tempfile.TemporaryDirectory() as home:
        command = ["cargo", "bench", "--locked", "--package=warplift-benches", "--", pattern]
        environment = os.environ | {"CRITERION_HOME": home}
        subprocess.run(command, cwd=HERE, env=environment, stdout=sys.stderr, check=True)
        rates = {}
        for folder in Path(home).glob("*/*/new"):
            benchmark = json.loads((folder / "benchmark.json").read_text())
            time = json.loads((folder / "estimates.json").read_text())["median"]["point_estimate"]
            rates[benchmark["full_id"]] = benchmark["throughput"]["Elements"] * 1e9 / time
    return rates


def in_process() -> Iterator[Row]:
    rates = criterion_rates("^gemm/|^launch/queued")
    for name in ("mma", "wgmma"):
        rate = rates[f"gemm/{name}"]
        figure = f"**{rate / rates['gemm/cublas']:.2f}** ({rate / 1e9:.1f} GFLOP/s)"
        yield f"A GEMM through `{name}` over the cuBLAS stand-in's in `f32`", figure
    yield "A queued empty launch, µs of CPU time", f"**{1e6 / rates['launch/queued']:.1f}**"


def main() -> None:
    rows = [*beside_pocl(1), *beside_pocl(2), large_workloads(), *in_process()]
    print("| Measure | Figure |\n|---|---|")
    for measure, figure in rows:
        print(f"| {measure} | {figure} |")


if __name__ == "__main__":
    main()
