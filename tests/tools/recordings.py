"""The tables of hardware measurements that lie beside a folder's programs, one per GPU."""

from __future__ import annotations

import csv
import re
import sys
from pathlib import Path

import transcripts

Row = dict[str, str]

SIZES = ["small", "medium", "large", "fixed"]  # fixed: the program takes no argument


def table(folder: Path, gpu: str) -> Path:
    return folder / f"{gpu}.csv"


def read(path: Path) -> list[Row]:
    with open(path, newline="") as file:
        return list(csv.DictReader(file))


def write(path: Path, rows: list[Row]) -> None:
    with open(path, "w", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]), lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)


def select(path: Path, **wanted: str) -> list[Row]:
    """The rows with these values, of which there must be some."""
    rows = [row for row in read(path) if wanted.items() <= row.items()] if path.exists() else []
    return rows or sys.exit(f"{path} has no rows for {' '.join(wanted.values())}")


def arguments(size: str) -> list[str]:
    return [] if size == "fixed" else [size]


def transcript(source: Path, size: str) -> Path:
    return transcripts.expected_file(source, size if size in ("medium", "large") else None)


def event_readings(stderr: str) -> dict[str, float]:
    """The microseconds that a program reported through `stopwatch.h`, by label."""
    lines = re.findall(r"^(.+): ([0-9.]+) us$", stderr, re.MULTILINE)
    return {label: float(time) for label, time in lines}
