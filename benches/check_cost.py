#!/usr/bin/env python3
"""Measure what `warplift check` costs on the medium workloads, beside `warplift run`.

Times are CPU times of the whole process, and the least of a few runs. Device memory is what the
program allocates, all of which these workloads touch.
"""

from __future__ import annotations

import argparse
import os
import re
import statistics
import subprocess
import sys

from workloads import TESTS, build

MEGABYTE = 1e6

# The most that a check may cost: in time, and in memory for each byte of the device's and besides.
MAX_SLOWDOWN = 30
MAX_BYTES_PER_BYTE = 16
MAX_MORE_BYTES = 500 * MEGABYTE


def cost(command: list[str]) -> tuple[float, int]:
    """CPU seconds, and the peak of resident bytes."""
    quiet = subprocess.DEVNULL
    _, status, usage = os.wait4(subprocess.Popen(command, stdout=quiet, stderr=quiet).pid, 0)
    if status != 0:
        sys.exit(f"{command} failed")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024


def device_bytes(command: list[str]) -> int:
    environment = os.environ | {"WARPLIFT_LOG": "trace"}
    log = subprocess.run(
        command, env=environment, capture_output=True, text=True, check=True
    ).stderr
    return sum(int(size) for size in re.findall(r"cudaMalloc\(.*bytes: (\d+)", log))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--with", dest="warplift", default="warplift")
    parser.add_argument("--runs", type=int, default=3)
    args = parser.parse_args()

    print("| Workload | `run`, s | `check`, s | Ratio | Device, MB | Peak of `check`, MB |")
    print("|---|---|---|---|---|---|")
    ratios, fits = [], True
    for name in sorted(source.stem for source in (TESTS / "workloads").glob("*.cu")):
        program = ["--", build(name), "medium"]
        run, check = [args.warplift, "run", *program], [args.warplift, "check", *program]
        (plain, _), (checked, peak) = (
            min(cost(command) for _ in range(args.runs)) for command in (run, check)
        )
        device = device_bytes(run)
        ratios.append(checked / plain)
        fits &= peak <= MAX_BYTES_PER_BYTE * device + MAX_MORE_BYTES
        sizes = f"{device / MEGABYTE:.0f} | {peak / MEGABYTE:.0f}"
        print(f"| {name} | {plain:.2f} | {checked:.2f} | {ratios[-1]:.1f} | {sizes} |", flush=True)
    mean = statistics.geometric_mean(ratios)
    print(f"\nGeometric mean: {mean:.1f}. Memory is {'within' if fits else 'OVER'} its bound.")
    return 0 if fits and mean <= MAX_SLOWDOWN else 1


if __name__ == "__main__":
    sys.exit(main())
