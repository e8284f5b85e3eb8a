#!/usr/bin/env python3
"""Measure how the time and memory of `warplift inspect` grow when a module is ten times as large."""

import argparse
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

HEADER = ".version 9.0\n.target sm_90\n.address_size 64\n"
START = """(.param .u64 data) {
.reg .pred p; .reg .u32 t, x; .reg .u64 a; .reg .u32 r<1000000>;
ld.param.u64 a, [data]; mov.u32 t, %tid.x; mad.wide.u32 a, t, 4, a; ld.global.u32 x, [a];
"""


def kernel(piece: str, count: int, name: str = "k", end: str = "") -> str:
    """A kernel that repeats `piece`, numbered by `#`, and then `end` likewise."""
    pieces = (part.replace("#", str(n)) for part in (piece, end) for n in range(count))
    return f".entry {name}{START}{''.join(pieces)}st.global.u32 [a], x;\n}}\n"


WORK = "ld.global.u32 r#, [a+4*#];\nmad.lo.u32 x, x, r#, #;\n"
TEST = "setp.lt.u32 p, x, #;\n"

# Too large to be copied to each call.
STEPS = "".join(f"mad.lo.u32 y, y, y, {n};\n" for n in range(300))
FUNCTION = f".func (.reg .u32 y) large(.reg .u32 x) {{ mov.u32 y, x;\n{STEPS}}}\n"

# Each is given a thousand, which is about the size of a PyTorch kernel, and then ten thousand.
SHAPES: dict[str, Callable[[int], str]] = {
    "many kernels": lambda n: "".join(kernel(WORK, 20, f"k{i}") for i in range(n // 10)),
    "straight-line code": lambda n: kernel(WORK, n),
    "live registers": lambda n: kernel("add.u32 r#, x, #;\n", n, end="mul.lo.u32 x, x, r#;\n"),
    "branches": lambda n: kernel(f"{TEST}@p bra L#;\n{WORK}L#:\n", n // 4),
    "loops": lambda n: kernel(f"L#:\n{WORK}{TEST}@p bra L#;\n", n // 4),
    "barriers": lambda n: kernel(f"{WORK}st.global.u32 [a], x;\nbar.sync 0;\n", n // 4),
    "calls": lambda n: FUNCTION + kernel(f"{WORK}call (x), large, (x);\n", n // 4),
    "initial values": lambda n: f".global .u32 g[] = {{{'123, ' * 200 * n}0}};\n{kernel(WORK, 1)}",
}


def measure(command: list[str]) -> tuple[float, float]:
    """The processor time of a command in seconds, and its peak memory in MB."""
    child = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    if status:
        sys.exit(f"{command} failed")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--warplift", default="warplift", help="a release build")
    parser.add_argument("shapes", nargs="*", default=list(SHAPES), help="the default is all")
    args = parser.parse_args()
    print("| Input | Parse, ms | Parse and compile, ms | Peak memory, MB |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "module.ptx")
        for name in args.shapes:
            rows = []
            for size in (1_000, 10_000):
                file.write_text(HEADER + SHAPES[name](size))
                parsing, _ = measure([args.warplift, "inspect", str(file)])
                compiling, memory = measure([args.warplift, "inspect", "--compile", str(file)])
                rows.append((1000 * parsing, 1000 * compiling, memory))
            cells = (f"{usual:.0f} to {large:.0f}" for usual, large in zip(*rows))
            print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
