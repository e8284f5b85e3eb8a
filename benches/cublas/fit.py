#!/usr/bin/env python3
"""Fits the estimates of cuBLAS's times to the even rows of h100.csv, and judges them on the odd.

It prints the table for crates/blas/src/estimate.rs, whose test repeats the judgement.
"""

import csv
import math
import statistics
from collections import defaultdict
from pathlib import Path

# The unit that does a product of each type, and the bytes of an operand and of a result.
TYPES = {
    "i8": ("Tensor8", 1, 4),
    "f16": ("Tensor16", 2, 2),
    "bf16": ("Tensor16", 2, 2),
    "tf32": ("Tensor32", 4, 4),
    "f32": ("Single", 4, 4),
    "f64": ("Double", 8, 8),
}

# The time between the nodes of a graph, which the device's clock adds by itself: see h100.toml.
GAP_MICROSECONDS = 0.75

# What a call asks for (itself, operations, bytes and depth), and the microseconds that it took.
Sample = tuple[list[float], float]


def amounts(row: dict[str, str]) -> tuple[str, list[float]]:
    """The unit and the amounts that the stand-in counts for a call."""
    m, n, k, batch = (int(row[name]) for name in ("m", "n", "k", "batch"))
    unit, each, result = TYPES[row["type"]]
    product = [1, 2 * m * n * k * batch, ((m + n) * k * each + m * n * result) * batch, k]
    unit, counts = {
        "gemm": (unit, product),
        "gemv": ("Stream", product),
        "axpy": ("Stream", [1, 0, 3 * m * each, 0]),
        "dot": ("Reduce", [1, 0, 2 * m * each, 0]),
        "trsm": ("Serial", [1, m * m * n, m * (m + 2 * n) * each, m]),
    }[row["function"]]
    return unit, [float(count) for count in counts]


def estimate(prices: list[float], counts: list[float]) -> float:
    call, *parts = (price * count for price, count in zip(prices, counts))
    return GAP_MICROSECONDS + call + math.hypot(*parts)


def fit(samples: list[Sample]) -> list[float]:
    """Searches one price at a time for the least mean error in the logarithm."""

    def loss(prices: list[float]) -> float:
        return sum(abs(math.log(estimate(prices, counts) / time)) for counts, time in samples)

    best = [2.0, 1e-9, 3e-7, 1e-3]
    for step in (2.0, 1.3, 1.1, 1.03, 1.01):
        for _ in range(20):
            for at in range(len(best)):
                tries = [best[:at] + [best[at] * by] + best[at + 1 :] for by in (1, step, 1 / step)]
                best = min(tries, key=loss)
    return [price if any(c[at] for c, _ in samples) else 0.0 for at, price in enumerate(best)]


def main() -> None:
    samples: dict[str, list[list[Sample]]] = defaultdict(lambda: [[], []])
    with Path(__file__).with_name("h100.csv").open() as file:
        for number, row in enumerate(csv.DictReader(file)):
            unit, counts = amounts(row)
            samples[unit][number % 2].append((counts, float(row["microseconds"])))
    for unit, (fitted, held_out) in samples.items():
        prices = fit(fitted)
        errors = [abs(estimate(prices, counts) / time - 1) for counts, time in held_out]
        print(
            f"Unit::{unit} => [{', '.join(f'{price:.2e}' for price in prices)}],",
            f"// {len(errors)} calls: mean {statistics.mean(errors):.0%}, worst {max(errors):.0%}",
        )


if __name__ == "__main__":
    main()
