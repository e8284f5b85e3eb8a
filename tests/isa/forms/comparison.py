"""setp, set, selp and slct."""

from collections.abc import Iterator
from itertools import product

from prng import Rng

from .datatypes import BITS, HALVES, INTEGERS, SIGNED, UNSIGNED
from .form import Form, maybe, op, spell, with_uniform

ORDERED = ("eq", "ne", "lt", "le", "gt", "ge")
UNORDERED = ("equ", "neu", "ltu", "leu", "gtu", "geu", "num", "nan")
BOOLEANS = ("and", "or", "xor")
SCALARS = (*BITS, *INTEGERS, "f32", "f64")


def _operators(ty: str) -> tuple[str, ...]:
    if ty in BITS:
        return ORDERED[:2]
    if ty in UNSIGNED:
        return (*ORDERED, "lo", "ls", "hi", "hs")
    return ORDERED if ty in SIGNED else ORDERED + UNORDERED


def _ftz(ty: str) -> tuple[str, ...]:
    return maybe("ftz") if ty in ("f32", "f16", "f16x2") else maybe()


def _setp() -> Iterator[Form]:
    for ty in SCALARS + HALVES:
        pair, outs = "%d0|%d1", ("pred", "pred")
        for name in spell("setp", _operators(ty), _ftz(ty), ty):
            if ty.endswith("x2"):
                yield Form(name, f"{name} {pair}, %a0, %a1;", outs, (ty, ty))
            else:
                form = op(name, "pred", ty, ty)
                yield from with_uniform([form]) if ty in ("s32", "u64", "f64") else [form]
        for name in spell("setp", _operators(ty), BOOLEANS, _ftz(ty), ty):
            if ty in ("f16", "bf16"):
                body = f"{name} %d0, %a0, %a1, %a2;\n{name} %d1, %a0, %a1, !%a2;"
                yield Form(name, body, outs, (ty, ty, "pred"))
            else:
                body = f"{name} {pair}, %a0, %a1, %a2;\n{name} %d2|%d3, %a0, %a1, !%a2;"
                yield Form(name, body, outs * 2, (ty, ty, "pred"))
    for ty in SCALARS:
        name = f"setp.{_operators(ty)[-1]}.{ty}"
        yield Form(f"{name}/pair", f"{name} %d0|%d1, %a0, %a1;", ("pred", "pred"), (ty, ty))
        yield Form(f"{name}/sink", f"{name} _|%d0, %a0, %a1;", ("pred",), (ty, ty))


def _set() -> Iterator[Form]:
    """Every comparison, and for each pair of types and boolean operation, one picked comparison."""
    pairs = [
        *product(("u32", "s32", "f32"), SCALARS),
        *product(("f16", "bf16"), (*SCALARS, "f16")),
        *product(("u16", "s16", "u32", "s32"), ("f16", "bf16")),
        *product(("f16x2", "u32", "s32"), ("f16x2",)),
        *product(("bf16x2", "u32", "s32"), ("bf16x2",)),
    ]
    for out, ty in pairs:
        operators = (
            _operators(ty)[:6] if out in HALVES and ty in UNSIGNED else _operators(ty)
        )  # No lo, hi...
        ftz = maybe() if out == "bf16" else _ftz(ty)
        for name in spell("set", operators, ftz, out, ty):
            yield op(name, out, ty, ty)
        for boolean in BOOLEANS:
            for name in spell("set", Rng(out, ty, boolean).pick(operators), boolean, ftz, out, ty):
                body = f"{name} %d0, %a0, %a1, %a2;\n{name} %d1, %a0, %a1, !%a2;"
                yield Form(name, body, (out, out), (ty, ty, "pred"))


def _select() -> Iterator[Form]:
    for ty in SCALARS:
        yield op(f"selp.{ty}", ty, ty, ty, "pred", exact_nan=True)
        yield op(f"slct.{ty}.s32", ty, ty, ty, "s32", exact_nan=True)
        for name in spell("slct", maybe("ftz"), ty, "f32"):
            yield Form(
                name,
                f"{name} %d0, %a1, %a2, %a0;",
                (ty,),
                ("f32:exponent:3", ty, ty),
                exact_nan=True,
            )


def forms() -> Iterator[Form]:
    yield from _setp()
    yield from _set()
    yield from _select()
