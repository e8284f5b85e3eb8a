"""Matrices of random elements. A mix says how large A, B and C are, and how unusual."""

from dataclasses import dataclass, replace

from prng import Rng


@dataclass(frozen=True)
class Format:
    bits: int
    exponent_bits: int = 0  # Zero for an integer.

    @property
    def fraction_bits(self) -> int:
        return self.bits - 1 - self.exponent_bits

    @property
    def bias(self) -> int:
        return (1 << self.exponent_bits - 1) - 1


FORMATS = {
    "f16": Format(16, 5),
    "bf16": Format(16, 8),
    "tf32": Format(32, 8),  # The 13 low bits are random too, and must be ignored.
    "f32": Format(32, 8),
    "f64": Format(64, 11),
    "e4m3": Format(8, 4),
    "e5m2": Format(8, 5),
    **{name: Format(int(name[1:])) for name in ("s32", "s8", "u8", "s4", "u4", "b1")},
}


@dataclass(frozen=True)
class Spread:
    """The floats of one matrix. Exponents past the format's range stop at its ends."""

    centre: int = 0
    radius: int = 2
    zeros: int = 0  # In 256, like the next.
    specials: int = 0
    fraction_bits: int = 52  # How many leading bits are random.
    is_maximal: bool = False  # Positive, with nearly all fraction bits set.


Mix = tuple[Spread, Spread, Spread]
WHOLE = Spread(centre=1, radius=0, zeros=64, fraction_bits=1)
EXACT: Mix = (WHOLE, WHOLE, WHOLE)


def mixes(a: str, b: str, c: str) -> list[Mix]:
    """The first is exact in any order of summation, so only a wrong layout can fail it."""
    if not FORMATS[a].exponent_bits:
        return [EXACT] * 4
    bias_a, bias_b, bias_c = (FORMATS[name].bias for name in (a, b, c))
    unit, wide, nothing = Spread(), Spread(radius=7), Spread(zeros=256)
    few, short = Spread(radius=6, zeros=190), Spread(radius=4, zeros=150, fraction_bits=1)
    tiny, tinier = Spread(-bias_c // 2 - 2, 4), Spread(-bias_c // 2 - 10, 5, zeros=100)
    subnormal_c = Spread(-bias_c - 2, 4, zeros=64)
    huge = Spread(bias_c // 2 - 1, 2)
    # Powers of two whose products lie between C's smallest value and 2^-25 of that.
    faint = Spread(-(bias_c + FORMATS[c].fraction_bits) // 2 - 4, 7, zeros=110, fraction_bits=0)
    rare, full = Spread(specials=5, zeros=30), Spread(radius=0, is_maximal=True)
    return [
        EXACT,
        (unit, unit, Spread(1, 3)),
        (wide, wide, Spread(0, 14)),
        (few, few, Spread(0, 12, zeros=128)),
        (Spread(-bias_a, 2), Spread(bias_b - 4, 3), Spread(-8, 6, zeros=100)),
        (tiny, tiny, subnormal_c),
        (tinier, tinier, replace(subnormal_c, zeros=200)),
        (huge, huge, Spread(bias_c - 1, 2)),
        (rare, rare, Spread(specials=30)),
        (full, full, full),
        (Spread(0, bias_a + 1, zeros=150), Spread(0, bias_b + 1, zeros=150), Spread(0, bias_c)),
        (Spread(-4, 3), Spread(-4, 3), Spread(8, 7)),
        (short, short, Spread(4, 10, zeros=64, fraction_bits=2)),
        (Spread(zeros=245), unit, Spread(-bias_c // 2, bias_c // 2 + 4, zeros=100)),
        (wide, unit, nothing),
        *[(faint, faint, nothing)] * 3,
        (replace(huge, centre=bias_a, specials=3, zeros=150), wide, Spread(bias_c, 1, specials=30)),
    ]


def matrix(rng: Rng, type_name: str, spread: Spread, size: int) -> bytes:
    """Fills `size` bytes. Floats are drawn from a pool of 256, which is quicker."""
    form = FORMATS[type_name]
    if type_name == "s32":
        return b"".join(_accumulator(rng).to_bytes(4, "little") for _ in range(size // 4))
    if not form.exponent_bits:
        return rng.data(size)
    width = form.bits // 8
    pool = [_float(rng, form, spread, index).to_bytes(width, "little") for index in range(256)]
    return b"".join(pool[index] for index in rng.data(size // width))


def _accumulator(rng: Rng) -> int:
    """Often within one sum of overflowing, in either direction."""
    distance = rng.bits(rng.between(1, 20)) * rng.pick((1, -1))
    return (distance + rng.pick((0, 1 << 31, 1 << 31))) % (1 << 32)


def _float(rng: Rng, form: Format, spread: Spread, index: int) -> int:
    width, top = form.fraction_bits, (1 << form.exponent_bits) - 1
    sign = 0 if spread.is_maximal else rng.bits(1) << form.bits - 1
    if index < spread.zeros:
        return sign
    if index < spread.zeros + spread.specials:
        return sign | top << width | rng.pick((0, 0, 0, 0, 1, (1 << width) - 1, rng.bits(width)))
    random_bits = min(width, spread.fraction_bits)
    fraction = rng.bits(width) >> width - random_bits << width - random_bits
    if spread.is_maximal:
        fraction = (1 << width) - 1 - rng.bits(1)
    exponent = form.bias + spread.centre + rng.between(-spread.radius, spread.radius)
    if exponent < 1:
        return sign | (1 << width | fraction) >> min(1 - exponent, width)
    return sign | min(exponent, top - 1) << width | fraction


def metadata(rng: Rng, type_name: str, is_ordered: bool, size: int) -> bytes:
    """Says which two of every four elements of a sparse matrix are kept."""
    pairs = [
        low | high << 2
        for low in range(4)
        for high in range(4)
        if (low < high if is_ordered else low != high)
    ]
    choices = [0b0100, 0b1110] if type_name == "tf32" else pairs
    return bytes(rng.pick(choices) | rng.pick(choices) << 4 for _ in range(size))
