#!/usr/bin/env python3
"""Run a suite's programs and compare what they print with what an H100 printed.

Tokens must be equal, except that `~1.5e+00` allows a relative error of 1e-3.
"""

from __future__ import annotations

import argparse
import math
import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import zip_longest
from pathlib import Path

import programs


def same_token(wanted: str, got: str) -> bool:
    if wanted == got:
        return True
    if not (wanted.startswith("~") and got.startswith("~")):
        return False
    try:
        return math.isclose(float(wanted[1:]), float(got[1:]), rel_tol=1e-3)
    except ValueError:
        return False


def first_difference(wanted: str, got: str) -> str | None:
    lines = zip_longest(wanted.splitlines(), got.splitlines(), fillvalue="<nothing>")
    for number, (want, have) in enumerate(lines, 1):
        tokens = zip_longest(want.split(), have.split(), fillvalue="")
        if not all(same_token(a, b) for a, b in tokens):
            return f"line {number}\n  wanted: {want}\n  got:    {have}"
    return None


def expected_file(source: Path, size: str | None) -> Path:
    return source.with_suffix(f".{size}.expected" if size else ".expected")


def run(source: Path, binary: Path, args: argparse.Namespace) -> programs.Outcome:
    size = [args.size] if args.size else []
    return programs.run([*args.launcher, str(binary), *size], source.parent, args.timeout)


def check(source: Path, binaries: list[Path], args: argparse.Namespace) -> str | None:
    """Say how the program departs from its transcript, if it does."""
    expected = expected_file(source, args.size)
    if not expected.exists():
        return f"{expected.name} is missing"
    outcome = run(source, binaries[0], args)
    return outcome.problem() or first_difference(expected.read_text(), outcome.stdout)


def record(source: Path, binaries: list[Path], args: argparse.Namespace) -> str | None:
    """Write the transcript if every run succeeds and prints the same; otherwise say why not."""
    static, shared = binaries
    runs = {"first run": static, "second run": static, "run with shared cudart": shared}
    outcomes = {name: run(source, binary, args) for name, binary in runs.items()}
    transcript = outcomes["first run"].stdout
    for name, outcome in outcomes.items():
        problem = outcome.problem() or first_difference(transcript, outcome.stdout)
        if problem:
            return f"{name}: {problem}"
    expected_file(source, args.size).write_text(transcript)
    return None


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", default="", help="regex on program names")
    parser.add_argument("--size", choices=["medium", "large"], help="workloads only")
    parser.add_argument("--with", dest="launcher", default="warplift run --", help="'' on a GPU")
    parser.add_argument("--nvcc-flags", default="", help="for example '-cudart shared'")
    parser.add_argument("--timeout", type=float, default=60, help="seconds per program")
    parser.add_argument("--jobs", type=int, default=1, help="programs to run at once")
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--build-only", action="store_true")
    mode.add_argument(
        "--record",
        action="store_true",
        help="write the transcripts on which two static-cudart runs and a shared-cudart run agree",
    )
    args = parser.parse_args()
    if args.record and args.launcher:
        parser.error("transcripts come from hardware: --record needs --with ''")
    args.launcher = [] if args.build_only else programs.prefix(args.launcher)
    return args


def main() -> int:
    args = parse_arguments()
    sources = programs.find(args.folder, args.only)
    variants = [args.nvcc_flags]
    if args.record:
        variants.append(f"{args.nvcc_flags} -cudart shared")
    built = programs.build_all(sources, variants)

    def judge(source: Path, binaries: list[Path] | programs.BuildError) -> str | None:
        if isinstance(binaries, programs.BuildError):
            return str(binaries)
        if args.build_only:
            return None
        return (record if args.record else check)(source, binaries, args)

    failed = 0
    with ThreadPoolExecutor(args.jobs) as pool:
        for source, problem in zip(sources, pool.map(judge, sources, built)):
            if problem:
                failed += 1
                print(f"FAIL {source.stem}: {problem}", flush=True)
    done = "built" if args.build_only else "recorded" if args.record else "passed"
    print(f"{len(sources) - failed} {done}, {failed} failed")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
