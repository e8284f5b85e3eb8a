#!/usr/bin/env python3
"""Take each barrier in turn out of the small workloads' PTX, and see what `warplift check` says.

At least 80% of the mutants must be reported, among them all whose output changes under some seed
of `run --shuffle`, and each of the rest must be safe: either a `trap` in its place shows that no
thread gets there, or the reason is listed here.
"""

from __future__ import annotations

import argparse
import json
import re
import sys
import tempfile
from pathlib import Path

import programs
import transcripts

WORKLOADS = Path(__file__).resolve().parent.parent / "workloads"

# Plain PTX and no machine code, so that a barrier can be blanked out in the program's own bytes.
FLAGS = "-arch=compute_90 --no-compress -lineinfo"
BARRIER = re.compile(rb"\b(bar|barrier)(\.\w+)*\.sync\b[^;]*;")
SEEDS = range(4)
LEAST_REPORTED = 0.8
SECONDS = 300

# By program and the barrier's place in its PTX, from 0.
SAFE = {
    ("scan", 9): "only thread 0 works on either side of it",
    ("scan", 27): "its loop makes one trip for 98 sums, so nothing writes `warps` after it",
}


def findings(warplift: list[str], binary: Path, scratch: Path) -> int:
    report = scratch / "report.json"
    programs.run([*warplift, "check", "--json", str(report), "--", str(binary)], scratch, SECONDS)
    return len(json.loads(report.read_text())["findings"])


def changes_output(warplift: list[str], binary: Path, expected: str) -> bool:
    def differs(seed: int) -> bool:
        command = [*warplift, "run", "--shuffle", str(seed), "--", str(binary)]
        outcome = programs.run(command, binary.parent, SECONDS)
        return transcripts.first_difference(expected, outcome.stdout) is not None

    return any(map(differs, SEEDS))


def replaced(barrier: re.Match[bytes], instruction: bytes, path: Path) -> Path:
    text, (start, end) = barrier.string, barrier.span()
    path.write_bytes(text[:start] + instruction.ljust(end - start) + text[end:])
    path.chmod(0o755)
    return path


def judge(warplift: list[str], source: Path, scratch: Path) -> list[tuple[bool, bool]]:
    """For each barrier: whether its mutant is reported, and whether that is as it should be."""
    original = programs.build(source, FLAGS)
    text, expected = original.read_bytes(), source.with_suffix(".expected").read_text()
    if findings(warplift, original, scratch) or changes_output(warplift, original, expected):
        sys.exit(f"{source.stem} is at fault with all its barriers")
    results = []
    for number, barrier in enumerate(BARRIER.finditer(text)):
        mutant = replaced(barrier, b"", scratch / "mutant")
        is_reported = findings(warplift, mutant, scratch) > 0
        changes = changes_output(warplift, mutant, expected)
        reason = SAFE.get((source.stem, number))
        if not is_reported and not changes_output(
            warplift, replaced(barrier, b"trap;", scratch / "trap"), expected
        ):
            reason = "never reached"
        is_right = reason is None if is_reported else reason is not None and not changes
        line = re.findall(rb"\.loc\s+\d+ (\d+)", text[: barrier.start()])[-1].decode()
        print(
            f"{'' if is_right else 'FAIL '}{source.stem} {number} (line {line}):",
            "reported," if is_reported else f"not reported ({reason}),",
            "output changes" if changes else "same output",
            flush=True,
        )
        results.append((is_reported, is_right))
    return results


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="regex on program names")
    parser.add_argument("--with", dest="warplift", default="warplift")
    args = parser.parse_args()

    warplift = programs.prefix(args.warplift)
    sources = [it for it in programs.find(WORKLOADS, args.only) if "__sync" in it.read_text()]
    with tempfile.TemporaryDirectory() as scratch:
        results = [result for it in sources for result in judge(warplift, it, Path(scratch))]
    reported = sum(is_reported for is_reported, _ in results)
    print(f"{reported} of {len(results)} mutants reported")
    is_enough = reported >= LEAST_REPORTED * len(results)
    return 0 if is_enough and all(is_right for _, is_right in results) else 1


if __name__ == "__main__":
    sys.exit(main())
