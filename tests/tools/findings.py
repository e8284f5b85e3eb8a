#!/usr/bin/env python3
"""Check the workloads and the feature programs, and compare what is found with what is known."""

from __future__ import annotations

import argparse
import json
import sys
import tempfile
from pathlib import Path

import programs

TESTS = Path(__file__).resolve().parent.parent

# Each was confirmed in the program's source. Any other finding is a false alarm until it has been.
KNOWN = {
    "cdp_calls": {"out-of-bounds"},  # a child stores through a null pointer, on purpose
    "core_assert_trap": {"leak"},
    "core_calls": {"leak"},  # objects from device `new`
    "lib_thrust": {"race"},  # `unique` works in place, and orders its tiles by relaxed flags
    "texture_addressing": {"leak"},
    "texture_api": {"leak"},
    "texture_filtering": {"leak"},
    "texture_references": {"leak"},
    "texture_sampling": {"leak"},
}


def problem(checker: list[str], source: Path, binary: Path, seconds: float) -> str | None:
    with tempfile.TemporaryDirectory() as scratch:
        report = Path(scratch) / "report.json"
        command = [*checker, "--json", str(report), "--", str(binary)]
        outcome = programs.run(command, source.parent, seconds)
        if outcome.status not in (0, 1):
            return outcome.problem()
        found = {finding["kind"] for finding in json.loads(report.read_text())["findings"]}
    known = KNOWN.get(source.stem, set())
    if found != known:
        return f"wanted {sorted(known)}, got {sorted(found)}\n{outcome.stderr}"
    return None if found else outcome.problem()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="regex on program names")
    parser.add_argument("--with", dest="checker", default="warplift check")
    parser.add_argument("--timeout", type=float, default=300, help="seconds per program")
    args = parser.parse_args()

    checker = programs.prefix(args.checker)
    folders = [TESTS / "workloads", TESTS / "features"]
    sources = [source for folder in folders for source in programs.find(folder, args.only)]
    failed = 0
    for source, built in zip(sources, programs.build_all(sources, [""])):
        if isinstance(built, programs.BuildError):
            sys.exit(str(built))
        if found := problem(checker, source, built[0], args.timeout):
            failed += 1
            print(f"FAIL {source.stem}: {found}", flush=True)
    print(f"{len(sources) - failed} passed, {failed} failed")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
