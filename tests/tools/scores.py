"""What the scripts that score the timing model share: options, checked runs and summaries."""

from __future__ import annotations

import argparse
import statistics
import time
from pathlib import Path

import programs
import recordings
import transcripts


class Failure(Exception):
    """A program's run cannot be scored."""


def parser(description: str | None, launcher: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", default="", help="regex on program names")
    parser.add_argument("--gpu", default="h100", help="simulate it, and score against GPU.csv")
    parser.add_argument(
        "--with", dest="launcher", type=programs.prefix, default=launcher, help="%(default)s"
    )
    parser.add_argument("--nvcc-flags", default="", help="for example '-arch=compute_90'")
    parser.add_argument("--timeout", type=float, default=1800, help="seconds per program")
    return parser


def run(source: Path, size: str, options: list[str], args: argparse.Namespace) -> tuple[str, float]:
    """Run a program, which must print its transcript; returns its stderr and wall seconds."""
    try:
        binary = programs.build(source, args.nvcc_flags)
    except programs.BuildError as error:
        raise Failure(error) from error
    program = [str(binary), *recordings.arguments(size)]
    command = [*args.launcher, "--gpu", args.gpu, *options, "--", *program]
    began = time.monotonic()
    outcome = programs.run(command, source.parent, args.timeout)
    seconds = time.monotonic() - began
    wanted = recordings.transcript(source, size).read_text()
    if problem := outcome.problem() or transcripts.first_difference(wanted, outcome.stdout):
        raise Failure(problem)
    return outcome.stderr, seconds


def summarise(label: str, errors: list[float], limit: float | None) -> bool:
    """Print the errors' summary; returns whether their mean is within `limit`."""
    sizes = [abs(error) for error in errors]
    mean, median = statistics.mean(sizes), statistics.median(sizes)
    within = limit is None or mean <= limit
    verdict = "" if within else f"  FAIL: mean above {limit:g}%"
    print(f"{label}: mean {mean:.1f}%, median {median:.1f}%, worst {max(sizes):.1f}%{verdict}")
    return within
