"""Floating-point arithmetic in f32, f64 and the half precisions, with the manual's error bounds."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import product

from .datatypes import HALVES
from .form import ErrorBound, Form, maybe, op, spell, with_uniform

ROUNDINGS = ("rn", "rz", "rm", "rp")
PROPERTIES = ("finite", "infinite", "number", "notanumber", "normal", "subnormal")
APPROXIMATED: dict[str, Callable[..., float]] = {
    "div": lambda a, b: a / b,
    "rcp": lambda a: 1 / a,
    "sqrt": math.sqrt,
    "rsqrt": lambda a: 1 / math.sqrt(a),
    "sin": math.sin,
    "cos": math.cos,
    "lg2": math.log2,
    "ex2": lambda a: 2 ** min(a, 1000),
    "tanh": math.tanh,
}


def _ulps(count: float) -> ErrorBound:
    return lambda _operands, _result, ulp: count * ulp


def _relative(exponent: float) -> ErrorBound:
    return lambda _operands, result, ulp: max(result * 2**exponent, ulp)


def _absolute(exponent: float) -> ErrorBound:
    return lambda _operands, _result, _ulp: 2**exponent


def _sine_error(operands: list[float], _result: float, _ulp: float) -> float | None:
    angle = abs(operands[0])
    return 2**-20.5 if angle <= 2 * math.pi else 2**-14.7 if angle <= 100 * math.pi else None


def _logarithm_error(operands: list[float], result: float, _ulp: float) -> float:
    return 2**-22 * (1 if 0.5 < operands[0] < 2 else result)


def _fast_division_error(operands: list[float], _result: float, ulp: float) -> float | None:
    divisor = abs(operands[1])
    return None if divisor < 2**-126 else 2 * ulp if divisor <= 2**126 else 0


def _rounded() -> Iterator[Form]:
    for ty in ("f32", "f64"):
        ftz, sat = (maybe("ftz"), maybe("sat")) if ty == "f32" else (maybe(), maybe())
        for name in spell(("add", "sub", "mul"), maybe(*ROUNDINGS), ftz, sat, ty):
            yield op(name, ty, ty, ty)
        for name in spell(("fma", "mad"), ROUNDINGS, ftz, sat, ty):
            yield op(name, ty, ty, ty, ty)
        for name in spell("div", ROUNDINGS, ftz, ty):
            yield op(name, ty, ty, ty)
        for name in spell("rcp", ROUNDINGS, ftz, ty):
            yield op(name, ty, ty)
        for name in spell("sqrt", ROUNDINGS, ftz, ty):
            yield op(name, ty, f"{ty}:positive")
    for ty in HALVES:
        ftz, sat = (maybe("ftz"), maybe("sat")) if ty.startswith("f16") else (maybe(), maybe())
        for name in spell(("add", "sub", "mul"), maybe("rn"), ftz, sat, ty):
            yield op(name, ty, ty, ty)
        for name in spell("fma.rn", ftz, (*sat, "relu"), ty):
            yield op(name, ty, ty, ty, ty, exact_nan="relu" in name)
        for name in spell("fma.rn.oob", maybe("relu"), ty):
            yield op(name, ty, ty, ty, ty)


def _unfused() -> Iterator[Form]:
    """An explicit .rn forbids contracting a multiplication and an addition into an fma."""
    for opcode, ty in product(("add", "sub"), ("f32", "f64", *HALVES)):
        body = f"mul.rn.{ty} %d0, %a0, %a1;\n{opcode}.rn.{ty} %d0, %d0, %a2;"
        yield Form(f"{opcode}.rn.{ty}/after-mul", body, (ty,), (ty, ty, ty))


def _exact() -> Iterator[Form]:
    for ty in ("f32", "f64", *HALVES):
        ftz = maybe("ftz") if ty.startswith(("f32", "f16")) else maybe()
        nan, xorsign = (maybe(), maybe()) if ty == "f64" else (maybe("NaN"), maybe("xorsign.abs"))
        for name in spell(("abs", "neg"), ftz, ty):
            yield op(name, ty, ty)
        for name in spell(("min", "max"), ftz, nan, xorsign, ty):
            yield op(name, ty, ty, ty, exact_nan="NaN" in name)
    for ty in ("f32", "f64"):
        yield op(f"copysign.{ty}", ty, ty, ty, exact_nan=True)
        for name in spell("testp", PROPERTIES, ty):
            yield op(name, "pred", ty)


def _approximate() -> Iterator[Form]:
    singles: dict[str, tuple[ErrorBound, tuple[str, ...]]] = {
        "div.approx": (_fast_division_error, ("f32", "f32")),
        "div.full": (_ulps(2), ("f32", "f32")),
        "rcp.approx": (_ulps(1), ("f32",)),
        "sqrt.approx": (_relative(-23), ("f32:positive",)),
        "rsqrt.approx": (_relative(-22.9), ("f32:positive",)),
        "sin.approx": (_sine_error, ("f32:exponent:7",)),
        "cos.approx": (_sine_error, ("f32:exponent:7",)),
        "lg2.approx": (_logarithm_error, ("f32:positive",)),
        "ex2.approx": (_ulps(2), ("f32:exponent:7",)),
    }
    for opcode, (error, ins) in singles.items():
        for name in spell(opcode, maybe("ftz"), "f32"):
            yield op(name, "f32", *ins, error=error)
    yield op("tanh.approx.f32", "f32", "f32:exponent:2", error=_relative(-11))
    for ty in ("f16", "f16x2"):
        yield op(f"tanh.approx.{ty}", ty, f"{ty}:exponent:2", error=_absolute(-10.987))
        yield op(f"ex2.approx.{ty}", ty, f"{ty}:exponent:4", error=_relative(-9.9))
    for ty in ("bf16", "bf16x2"):
        yield op(f"tanh.approx.{ty}", ty, f"{ty}:exponent:2", error=_absolute(-8))
        yield op(f"ex2.approx.ftz.{ty}", ty, f"{ty}:exponent:7", error=_relative(-7))
    # The manual gives no bound for these: allow two units in the last place that is computed.
    yield op("rsqrt.approx.f64", "f64", "f64:positive", error=_ulps(2))
    yield op("rsqrt.approx.ftz.f64", "f64", "f64:positive", error=_ulps(2 * 2**32))
    yield op("rcp.approx.ftz.f64", "f64", "f64", error=_ulps(2 * 2**32))


def forms() -> Iterator[Form]:
    approximate = (
        replace(form, function=APPROXIMATED[form.name.split(".")[0]]) for form in _approximate()
    )
    for form in (*_rounded(), *_exact(), *approximate):
        plain = set(form.name.split(".")[1:]) <= {"rn", "approx", "f32", "f64"}
        yield from with_uniform([form]) if plain else [form]
    yield from _unfused()
