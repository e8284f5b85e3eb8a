"""Operand values: 192 lanes of corner cases and wild values, then two warps of tame ones.

The tame warps are there for fast paths that are taken only when no lane is special.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import product

from prng import Rng

from .datatypes import FORMATS, Format, Type, type_of

LANES = 256
WILD_LANES = 192

Row = tuple[int, ...]
Draw = Callable[[Rng], int]


@dataclass(frozen=True)
class Source:
    core: Sequence[int]  # Every pairing of these is tried.
    edges: Sequence[int]
    wild: Draw
    tame: Draw


def _integers(bits: int) -> Source:
    top, mask = 1 << bits - 1, (1 << bits) - 1
    powers = [1 << n for n in (7, 8, 15, 16, 23, 24, 31, 32) if n < bits - 1]
    near = [sign * p + step & mask for p in powers for sign in (1, -1) for step in (-1, 0)]
    core = [0, 1, 2, mask, top, top - 1, top + 1]

    def wild(rng: Rng) -> int:
        style = rng.below(6)
        if style == 0:
            return sum(rng.pick((0, 1, 0x7F, 0x80, 0xFF)) << shift for shift in range(0, bits, 8))
        if style == 1:
            return rng.between(-20, 20) & mask
        if style == 2:
            return rng.bits(rng.between(1, bits)) * rng.pick((1, -1)) & mask
        return rng.bits(bits)

    return Source(
        core, [*core, mask - 1, *near], wild, lambda rng: rng.bits(rng.between(3, bits - 1)) + 1
    )


def _integer_ties(bits: int, target: Format) -> Source:
    """Integers at, or one away from, the midpoint between two floats."""
    plain, kept = _integers(bits), target.mantissa + 1

    def wild(rng: Rng) -> int:
        if kept >= bits or rng.chance(35):
            return plain.wild(rng)
        leading = rng.pick((rng.bits(kept), rng.bits(kept), (1 << kept) - 1)) | 1 << kept - 1
        tie = (2 * leading + 1) << rng.below(min(bits, target.bias + 2) - kept)
        return (tie + rng.pick((0, 0, 1, -1))) * rng.pick((1, 1, -1)) % (1 << bits)

    return Source((), plain.edges, wild, plain.tame)


def _scaled(rng: Rng, fmt: Format, low: int, high: int) -> int:
    """A float of either sign whose exponent lies in low..high, often with a short mantissa."""
    exponent = min(max(rng.between(low, high), 1 - fmt.bias - fmt.mantissa), fmt.bias)
    length = rng.pick((fmt.mantissa, fmt.mantissa, fmt.mantissa // 2 + 1, 2))
    value = math.ldexp(rng.bits(length) | 1 << length, exponent - length)
    return fmt.encode(value) | fmt.sign * rng.bits(1)


def _floats(fmt: Format) -> Source:
    quiet, sign, low = fmt.infinity | fmt.min_normal >> 1, fmt.sign, fmt.min_normal
    core = [
        0,
        sign,
        fmt.infinity,
        sign | fmt.infinity,
        quiet | 5,
        sign | 1,
        low,
        fmt.one - 1,
        fmt.max,
    ]
    sizes = [0, 1, low - 1, low, low + 1, fmt.one - 1, fmt.one, fmt.one + 1, fmt.max, fmt.infinity]
    sizes += [fmt.infinity + 1, quiet, sign - 1, *map(fmt.encode, (0.5, 1.5, 2, 2.5))]
    spans = [
        (-fmt.bias - fmt.mantissa, 1 - fmt.bias),
        (fmt.bias - 2, fmt.bias),
        (-4, -1),
        (-12, 12),
    ]

    def wild(rng: Rng) -> int:
        return rng.bits(fmt.bits) if rng.chance(25) else _scaled(rng, fmt, *rng.pick(spans))

    edges = [size | negative for size in sizes for negative in (0, sign)]
    return Source(core, edges, wild, lambda rng: _scaled(rng, fmt, -4, 3))


def _nudged(rng: Rng, fmt: Format, value: float) -> int:
    size = min(max(fmt.encode(value) + rng.pick((0, 0, 1, -1)), 0), fmt.max)
    return size | fmt.sign * rng.bits(1)


def _float_ties(fmt: Format, target: Format) -> Source:
    """Floats at or next to the values of a narrower format and the midpoints between them."""
    plain = _floats(fmt)

    def midpoint(bits: int) -> float:
        return target.decode(bits) + target.ulp(bits) / 2

    def wild(rng: Rng) -> int:
        if rng.chance(20):
            return plain.wild(rng)
        limits = (target.max, target.min_normal, target.one)
        bits = max(
            rng.pick(limits) - rng.below(2) if rng.chance(15) else rng.below(rng.pick(limits)), 0
        )
        return _nudged(rng, fmt, midpoint(bits) if rng.chance(75) else target.decode(bits))

    ties = [fmt.encode(midpoint(bits)) for bits in (0, target.min_normal - 1, target.max)]
    edges = [*plain.edges, *(max(tie + step, 0) for tie in ties for step in (-1, 0, 1))]
    return Source((), edges, wild, plain.tame)


def _near_integers(fmt: Format, bits: int) -> Source:
    """Floats around whole numbers, halves and the limits of an integer type."""
    plain = _floats(fmt)
    limits = [2.0**n + step for n in (bits - 1, bits) for step in (-1, -0.5, 0, 0.5)]
    sizes = {fmt.encode(limit) for limit in limits} | {
        fmt.encode(2.0**n) - 1 for n in (bits - 1, bits)
    }

    def wild(rng: Rng) -> int:
        if rng.chance(45):
            return _nudged(rng, fmt, rng.bits(rng.between(1, min(bits, fmt.mantissa + 1))) / 2)
        return _scaled(rng, fmt, -2, bits) if rng.chance(70) else plain.wild(rng)

    edges = [*plain.edges, *(size | sign for size in sorted(sizes) for sign in (0, fmt.sign))]
    return Source((), edges, wild, lambda rng: _scaled(rng, fmt, -1, min(bits - 2, 12)))


def _exponents(fmt: Format, high: int) -> Source:
    """Arguments below 2**(high+1), for functions that are only interesting there."""
    plain = _floats(fmt)
    limits = (
        fmt.bias + 1,
        1 - fmt.bias,
        -fmt.bias,
        -fmt.bias - 3.5,
        1 - fmt.bias - fmt.mantissa,
        math.pi,
    )

    def wild(rng: Rng) -> int:
        return plain.wild(rng) if rng.chance(15) else _scaled(rng, fmt, -3, high)

    return Source((), [*plain.edges, *map(fmt.encode, limits)], wild, plain.tame)


def _positive(fmt: Format) -> Source:
    plain = _floats(fmt)
    size = fmt.sign - 1
    return Source(
        (), plain.edges, lambda rng: plain.wild(rng) & size, lambda rng: plain.tame(rng) & size
    )


def _counts(limit: int) -> Source:
    """Shift counts and bit positions, some of them oversized."""
    core = [0, 1, limit - 1, limit, limit + 1, 255, 256, 0xFFFFFFFF]
    edges = [*core, 15, 16, 31, 32, 33, 63, 64, 65, 128, 257, 0x10001, 0x80000000]

    def wild(rng: Rng) -> int:
        return rng.bits(32) if rng.chance(5) else rng.below(limit + limit // 4)

    return Source(core, edges, wild, lambda rng: rng.below(limit))


def _span(low: int, high: int, bits: int) -> Source:
    def draw(rng: Rng) -> int:
        return rng.between(low, high) % (1 << bits)

    return Source((), [low % (1 << bits), 0, high], draw, draw)


@cache
def source(operand: str) -> Source:
    """Values for one element of an operand such as "f32", "u32:count:64" or "f64:ties:f16"."""
    ty = type_of(operand)
    fmt, bits = ty.format, ty.element_bits
    match operand.split(":")[1:]:
        case [] if bits == 1:
            return _span(0, 1, 1)
        case []:
            return _floats(fmt) if fmt else _integers(bits)
        case ["ties", target]:
            return (
                _float_ties(fmt, FORMATS[target]) if fmt else _integer_ties(bits, FORMATS[target])
            )
        case ["whole", width] if fmt:
            return _near_integers(fmt, int(width))
        case ["exponent", high] if fmt:
            return _exponents(fmt, int(high))
        case ["positive"] if fmt:
            return _positive(fmt)
        case ["count", limit]:
            return _counts(int(limit))
        case ["span", low, high]:
            return _span(int(low), int(high), bits)
        case ["random"]:
            return Source((), [0], lambda rng: rng.bits(bits), lambda rng: rng.bits(bits))
    raise ValueError(f"unknown operand {operand}")


def _partner(rng: Rng, ty: Type, a: int) -> int:
    """A second operand that makes a comparison close, a sum tie or cancel, or a result underflow."""
    fmt, mask = ty.format, (1 << ty.element_bits) - 1
    if fmt is None:
        half = ty.element_bits // 2
        return (
            rng.pick((a, a, a + 1, a - 1, -a, ~a, a ^ rng.bits(half), a ^ rng.bits(half) << half))
            & mask
        )
    style, exponent = rng.below(6), fmt.exponent(a)
    if style < 3 or a & ~fmt.sign > fmt.max:
        return rng.pick((a, a, a ^ fmt.sign, a + 1, a - 1, (a ^ fmt.sign) + 1)) & mask
    if style == 3:
        return _nudged(rng, fmt, fmt.ulp(a) * rng.pick((0.5, 0.5, 1.5, 0.25)))
    tiny = rng.pick((1 - fmt.bias - exponent, exponent + fmt.bias - 1))
    return _scaled(rng, fmt, tiny - 3, tiny + 2)


def _addend(rng: Rng, fmt: Format, a: int, b: int) -> int:
    """A third operand that exposes a product rounded before the addition."""
    rounded = fmt.encode(fmt.decode(a) * fmt.decode(b))
    return rng.pick(
        (rounded ^ fmt.sign, rounded ^ fmt.sign, _scaled(rng, fmt, -fmt.bias, 8 - fmt.bias))
    )


def _element_rows(rng: Rng, operands: tuple[str, ...]) -> list[Row]:
    sources, ty = [source(operand) for operand in operands], type_of(operands[0])
    paired = operands[1:2] == operands[:1] and bool(sources[0].core)

    def wild(column: Source, edge_percent: int) -> int:
        return rng.pick(column.edges) if rng.chance(edge_percent) else column.wild(rng)

    def related(row: list[int], percent: int) -> Row:
        if paired and rng.chance(percent):
            row[1] = _partner(rng, ty, row[0])
        if ty.format and operands[2:3] == operands[:1] and rng.chance(40):
            row[2] = _addend(rng, ty.format, row[0], row[1])
        return tuple(row)

    heads: list[Row] = list(product(sources[0].core, sources[1].core)) if len(sources) > 1 else []
    heads = heads or [(edge,) for edge in sources[0].edges]
    rows = [(*head, *(wild(column, 50) for column in sources[len(head) :])) for head in heads]
    while len(rows) < WILD_LANES:
        rows.append(
            related([wild(column, 20 if len(sources) > 1 else 0) for column in sources], 45)
        )
    tame = [related([column.tame(rng) for column in sources], 0) for _ in range(LANES - WILD_LANES)]
    return rng.shuffled(rows) + tame


def mixed_rows(rng: Rng, operands: tuple[str, ...]) -> list[Row]:
    """One row of operand values for each lane."""
    types, rows = [type_of(operand) for operand in operands], _element_rows(rng, operands)
    if all(ty.elements == 1 for ty in types):
        return rows
    return [
        tuple(
            lo | hi << ty.element_bits if ty.elements == 2 else lo
            for ty, lo, hi in zip(types, low, high)
        )
        for low, high in zip(rows, _element_rows(rng, operands))
    ]
