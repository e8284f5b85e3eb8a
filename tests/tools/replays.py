#!/usr/bin/env python3
"""Capture each program of a folder, or one command, and check that a replay repeats it.

On one thread, every launch must leave identical memory. With --cycles, a replay of that capture
under the timing model must also give each launch the cycles that it has in the program.
"""

from __future__ import annotations

import argparse
import json
import re
import shutil
import sys
import tempfile
from pathlib import Path

import programs

TIMED = ["--timing", "--cold-caches"]


class Failure(Exception):
    """A replay does not repeat its program."""


def warplift(args: argparse.Namespace, *words: str | Path) -> str:
    outcome = programs.run([*args.warplift, *map(str, words)], Path.cwd(), args.timeout)
    if problem := outcome.problem():
        raise Failure(f"{words[0]}: {problem}")
    return outcome.stdout


def cycles_in(stats: Path) -> list[tuple[str, int]]:
    launches = json.loads(stats.read_text())["launches"]
    return [(it["kernel"], it["cycles"]) for it in launches if it["source"] == "simulation"]


def check(command: list[str], capture: Path, args: argparse.Namespace) -> int:
    """Returns how many launches were replayed."""
    warplift(args, "run", "--threads=1", "--capture", capture, *args.choice, "--", *command)
    verdict = warplift(args, "replay", capture).splitlines()[-1]
    same = re.fullmatch(
        r"(\d+) launch(es)?(:|,? \d+ (identical|faulted as when captured))+", verdict
    )
    if not same:
        raise Failure(verdict)
    if args.cycles:
        original, replayed = capture / "original.json", capture / "replayed.json"
        warplift(args, "run", *TIMED, "--stats", original, *args.choice, "--", *command)
        warplift(args, "replay", *TIMED, "--stats", replayed, "--no-compare", capture)
        wanted, got = cycles_in(original), cycles_in(replayed)
        if len(wanted) != len(got):
            raise Failure(f"{len(got)} launches were timed, and {len(wanted)} in the program")
        for position, (want, have) in enumerate(zip(wanted, got)):
            if want != have:
                raise Failure(f"timed launch {position} is {have}, and {want} in the program")
    return int(same[1])


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", nargs="+", help="a folder of programs, or a command after --")
    parser.add_argument("--only", default="", help="regex on program names")
    parser.add_argument("--cycles", action="store_true", help="compare cycles too")
    parser.add_argument(
        "--choice", action="append", default=[], help="such as --choice=--launches=3"
    )
    parser.add_argument("--keep", type=Path, help="leave the captures in this folder")
    parser.add_argument("--warplift", type=programs.prefix, default="warplift")
    parser.add_argument("--timeout", type=float, default=300, help="seconds per command")
    return parser.parse_args()


def commands(args: argparse.Namespace) -> dict[str, list[str]]:
    if not Path(args.what[0]).is_dir():
        return {Path(args.what[-1]).stem: args.what}
    sources = programs.find(Path(args.what[0]), args.only)
    programs.build_all(sources, [""])
    return {source.stem: [str(programs.build(source))] for source in sources}


def main() -> int:
    args = parse_arguments()
    named, launches, failed = commands(args), 0, 0
    with tempfile.TemporaryDirectory() as scratch:
        for name, command in named.items():
            capture = (args.keep or Path(scratch)) / name
            try:
                launches += check(command, capture, args)
            except Failure as failure:
                failed += 1
                print(f"FAIL {name}: {failure}", flush=True)
            if not args.keep:
                shutil.rmtree(capture, ignore_errors=True)
    print(f"{launches} launches repeated; {len(named) - failed} passed, {failed} failed")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
