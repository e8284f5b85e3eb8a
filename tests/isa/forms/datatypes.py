"""PTX's data types: their sizes, their registers and their floating-point encodings."""

import math
from dataclasses import dataclass


class Format:
    """A binary floating-point encoding."""

    def __init__(self, exponent: int, mantissa: int, *, has_infinity: bool = True) -> None:
        self.mantissa = mantissa
        self.bits = 1 + exponent + mantissa
        self.bias = (1 << exponent - 1) - 1
        self.sign = 1 << self.bits - 1
        self.min_normal = 1 << mantissa
        self.one = self.bias << mantissa
        self.infinity = self.sign - self.min_normal
        self.first_nan = self.infinity + 1 if has_infinity else self.sign - 1
        self.max = self.infinity - 1 if has_infinity else self.sign - 2

    def is_nan(self, bits: int) -> bool:
        return bits & ~self.sign >= self.first_nan

    def is_subnormal(self, bits: int) -> bool:
        return 0 < bits & ~self.sign < self.min_normal

    def exponent(self, bits: int) -> int:
        return max((bits & ~self.sign) >> self.mantissa, 1) - self.bias

    def ulp(self, bits: int) -> float:
        return math.ldexp(1, self.exponent(bits) - self.mantissa)

    def decode(self, bits: int) -> float:
        size = bits & ~self.sign
        if size > self.max:
            value = math.nan if self.is_nan(bits) else math.inf
        else:
            significand = (
                size if size < self.min_normal else size % self.min_normal + self.min_normal
            )
            value = significand * self.ulp(bits)
        return -value if bits & self.sign else value

    def encode(self, value: float) -> int:
        """Rounds toward zero, which is good enough for making inputs."""
        sign = self.sign if value < 0 else 0
        if value == 0 or not math.isfinite(value):
            return sign | (self.max if value else 0)
        exponent = max(math.frexp(value)[1] - 1, 1 - self.bias)
        significand = int(math.ldexp(abs(value), self.mantissa - exponent))
        return sign | min((exponent + self.bias - 1 << self.mantissa) + significand, self.max)


FORMATS = {
    "f16": Format(5, 10),
    "bf16": Format(8, 7),
    "f32": Format(8, 23),
    "f64": Format(11, 52),
    "tf32": Format(8, 10),
    "e4m3": Format(4, 3, has_infinity=False),
    "e5m2": Format(5, 2),
}


@dataclass(frozen=True)
class Type:
    register: str
    element_bits: int
    format: Format | None = None
    elements: int = 1

    @property
    def size(self) -> int:
        """Bytes in the input or output buffer. A predicate takes one."""
        return max(1, self.element_bits * self.elements // 8)

    def split(self, value: int) -> list[int]:
        mask = (1 << 8 * self.size // self.elements) - 1
        return [value >> i * self.element_bits & mask for i in range(self.elements)]


TYPES = {
    **{f"{kind}{bits}": Type(f"{kind}{bits}", bits) for kind in "bus" for bits in (8, 16, 32, 64)},
    "pred": Type("pred", 1),
    "u16x2": Type("b32", 16, None, 2),
    "s16x2": Type("b32", 16, None, 2),
    "f16": Type("b16", 16, FORMATS["f16"]),
    "bf16": Type("b16", 16, FORMATS["bf16"]),
    "f16x2": Type("b32", 16, FORMATS["f16"], 2),
    "bf16x2": Type("b32", 16, FORMATS["bf16"], 2),
    "e4m3x2": Type("b16", 8, FORMATS["e4m3"], 2),
    "e5m2x2": Type("b16", 8, FORMATS["e5m2"], 2),
    "tf32": Type("b32", 32, FORMATS["f32"]),
    "f32": Type("f32", 32, FORMATS["f32"]),
    "f64": Type("f64", 64, FORMATS["f64"]),
}

BITS = ("b16", "b32", "b64")
UNSIGNED = ("u16", "u32", "u64")
SIGNED = ("s16", "s32", "s64")
INTEGERS = UNSIGNED + SIGNED
HALVES = ("f16", "f16x2", "bf16", "bf16x2")


def type_of(operand: str) -> Type:
    """An operand is a type's name, then optionally ":" and a kind of value (see inputs.py)."""
    return TYPES[operand.partition(":")[0]]
