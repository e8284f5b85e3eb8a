"""Video instructions: every opcode, signedness and modifier, with a sample of the selectors.

The H100 has no scalar video instructions, and the code ptxas puts in their place often departs
from the manual (in .sat, in merges into .h1, in signedness). The manual's result passes as well.
"""

import operator
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

from prng import Rng

from .comparison import ORDERED
from .form import Form, maybe, spell

SIGNS = ("u32", "s32")
SECONDARY = ("add", "min", "max")
PARTS = (".b0", ".b1", ".b2", ".b3", ".h0", ".h1")
MASKS = {
    2: (".h0", ".h1", ".h10"),
    4: tuple(
        ".b" + "".join(str(n) for n in (3, 2, 1, 0) if mask >> n & 1) for mask in range(1, 16)
    ),
}
OPERATIONS: dict[str, Callable[[int, int], int]] = {
    "add": operator.add,
    "sub": operator.sub,
    "absdiff": lambda a, b: abs(a - b),
    "min": min,
    "max": max,
    "shl": operator.lshift,
    "shr": operator.rshift,
    **{relation: getattr(operator, relation) for relation in ORDERED},
}
WORD = 0xFFFFFFFF


def _field(part: str) -> tuple[int, int]:
    """The position and the width, in bits, of a selector such as ".b2". "" is the whole word."""
    width = 32 if not part else 8 if part[1] == "b" else 16
    return width * int(part[2:] or 0), width


def _extract(value: int, sign: str, part: str = "") -> int:
    position, width = _field(part)
    value = (value >> position) % (1 << width)
    return value - (1 << width) if sign == "s32" and value >> width - 1 else value


def _saturate(value: int, sign: str, width: int) -> int:
    low = -(1 << width - 1) if sign == "s32" else 0
    return min(max(value, low), low + (1 << width) - 1)


def _documented_scalar(name: str, parts: tuple[str, str, str], a: int, b: int, c: int = 0) -> int:
    verb, *words = name[1:].split(".")
    if verb == "set":
        verb, words = words[2], ["u32", *words]
    x, y = _extract(a, words[1], parts[1]), _extract(b, words[2], parts[2])
    y = min(y, 32) if "clamp" in words else y & 31 if "wrap" in words else y
    result, (position, width) = OPERATIONS[verb](x, y), _field(parts[0])
    if "sat" in words:
        result = _saturate(result, words[0], width)
    if words[-1] in SECONDARY:
        result = OPERATIONS[words[-1]](result, _extract(c, words[0]))
    mask = (1 << width) - 1 << position
    return c & ~mask | result << position & mask


def _documented_multiply_add(
    name: str, parts: tuple[str, str], negated: str, a: int, b: int, c: int
) -> int:
    _, _, a_sign, b_sign, *words = name.split(".")
    sign = "s32" if negated or "s32" in (a_sign, b_sign) else "u32"
    product, addend = (
        _extract(a, a_sign, parts[0]) * _extract(b, b_sign, parts[1]),
        _extract(c, sign),
    )
    result = (
        product - addend if negated == "c" else addend - product if negated else product + addend
    )
    result = result + ("po" in words) >> (7 if "shr7" in words else 15 if "shr15" in words else 0)
    return (_saturate(result, sign, 32) if "sat" in words else result) & WORD


def _form(
    name: str, d: str = "", a: str = "", b: str = "", *, third: bool, second: str = "b32"
) -> Form:
    variant = f"/d{d}-a{a}-b{b}" if d or a or b else ""
    body = f"{name} %d0{d}, %a0{a}, %a1{b}{', %a2' if third else ''};"
    return Form(name + variant, body, ("b32",), ("b32", second, "b32")[: 2 + third], stream=0)


def _scalar_form(
    name: str, d: str = "", a: str = "", b: str = "", *, third: bool, second: str
) -> Form:
    form = _form(name, d, a, b, third=third, second=second)
    return replace(form, documented=partial(_documented_scalar, name, (d, a, b)))


def _scalar() -> Iterator[Form]:
    for name in (
        *spell(("vadd", "vsub", "vabsdiff", "vmin", "vmax"), SIGNS, SIGNS, SIGNS, maybe("sat")),
        *spell(("vshl", "vshr"), SIGNS, SIGNS, "u32", maybe("sat"), ("clamp", "wrap")),
        *spell("vset", SIGNS, SIGNS, ORDERED),
    ):
        rng, second = Rng(name), "u32:count:32" if name.startswith("vsh") else "b32"
        parts = ("", ".b0", ".h0") if name.startswith("vsh") else ("", *PARTS)
        yield _scalar_form(name, third=False, second=second)
        yield _scalar_form(
            name, rng.pick(PARTS), rng.pick(PARTS), rng.pick(parts), third=True, second=second
        )
        name = f"{name}.{rng.pick(SECONDARY)}"
        yield _scalar_form(
            name, "", rng.pick(("", *PARTS)), rng.pick(parts), third=True, second=second
        )


def _multiply_add() -> Iterator[Form]:
    for name in spell(
        "vmad", SIGNS, SIGNS, SIGNS, maybe("po"), maybe("sat"), maybe("shr7", "shr15")
    ):
        rng = Rng(name)
        a, b = (rng.pick(PARTS), rng.pick(PARTS)) if rng.chance(50) else ("", "")
        documented = partial(_documented_multiply_add, name, (a, b), "")
        yield replace(_form(name, "", a, b, third=True), documented=documented)
    for name in spell("vmad.s32", SIGNS, SIGNS, maybe("sat")):
        for negated, operands, parts in (
            ("a", "-%a0.h0, %a1, %a2", (".h0", "")),
            ("b", "%a0, -%a1, %a2", ("", "")),
            ("c", "%a0, %a1.b1, -%a2", ("", ".b1")),
        ):
            body, documented = (
                f"{name} %d0, {operands};",
                partial(_documented_multiply_add, name, parts, negated),
            )
            yield Form(
                f"{name}/minus-{negated}",
                body,
                ("b32",),
                ("b32",) * 3,
                documented=documented,
                stream=0,
            )


def _simd() -> Iterator[Form]:
    for width, letter in ((2, ".h"), (4, ".b")):
        opcodes = [f"v{verb}{width}" for verb in ("add", "sub", "avrg", "absdiff", "min", "max")]
        for name in (
            *spell(opcodes, SIGNS, SIGNS, SIGNS, maybe("sat", "add")),
            *spell(f"vset{width}", SIGNS, SIGNS, ORDERED, maybe("add")),
        ):
            rng = Rng(name)
            alike = "u32" not in name or "s32" not in name
            if alike:
                yield _form(name, third=True)
            a, b = (letter + "".join(str(rng.below(2 * width)) for _ in range(width)) for _ in "ab")
            yield _form(name, rng.pick(MASKS[width]), a, b, third=True)


def forms() -> Iterator[Form]:
    yield from _scalar()
    yield from _multiply_add()
    yield from _simd()
