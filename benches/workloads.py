#!/usr/bin/env python3
"""Measure how many warp instructions a second the large workloads run at, on one thread.

Instructions are those that an H100 executed. Time is the CPU time that the worker spends on grids,
compilation included, and the least of a few runs. `warplift` and `nvcc` must be on PATH.
"""

import argparse
import csv
import os
import re
import statistics
import subprocess
import sys
from collections import Counter
from pathlib import Path

TESTS = Path(__file__).resolve().parent.parent / "tests"


def build(name: str) -> str:
    """The tests' builder keeps the programs, so that each is built once."""
    script = "import sys, pathlib, programs; print(programs.build(pathlib.Path(sys.argv[1])))"
    command = [sys.executable, "-c", script, str(TESTS / "workloads" / f"{name}.cu")]
    return subprocess.check_output(command, cwd=TESTS / "tools", text=True).strip()


def warp_instructions() -> Counter[str]:
    counts: Counter[str] = Counter()
    with open(TESTS / "workloads" / "h100.csv") as file:
        for launch in csv.DictReader(file):
            if launch["size"] == "large":
                counts[launch["program"]] += int(launch["warp_instructions"])
    return counts


def kernel_seconds(program: str) -> float:
    command = ["warplift", "run", "--threads", "1", "--", program, "large"]
    environment = os.environ | {"WARPLIFT_LOG": "warplift_device::exec=debug"}
    log = subprocess.run(command, env=environment, capture_output=True, text=True, check=True)
    return sum(float(seconds) for seconds in re.findall(r"cpu_seconds=(\S+)", log.stderr))


def rates(names: list[str], runs: int) -> dict[str, float]:
    """In millions a second, for the named workloads or else for all."""
    counts = warp_instructions()
    programs = {name: build(name) for name in names or counts}
    return {
        name: counts[name] / 1e6 / min(kernel_seconds(program) for _ in range(runs))
        for name, program in programs.items()
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("names", nargs="*", help="the default is all")
    args = parser.parse_args()
    measured = rates(args.names, args.runs)
    print("| Workload | Million warp instructions a second |\n|---|---|")
    for name, rate in measured.items():
        print(f"| {name} | {rate:.0f} |")
    print(f"| **Geometric mean** | **{statistics.geometric_mean(measured.values()):.0f}** |")


if __name__ == "__main__":
    main()
