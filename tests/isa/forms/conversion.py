"""cvt and cvt.pack."""

from collections.abc import Iterator
from itertools import product

from prng import Rng

from .datatypes import FORMATS, INTEGERS, TYPES
from .floating import ROUNDINGS
from .form import Form, maybe, op, spell
from .inputs import LANES, Row

WHOLE_ROUNDINGS = ("rni", "rzi", "rmi", "rpi")
ALL_INTEGERS = ("u8", "s8", *INTEGERS)
FLOATS = ("f16", "bf16", "f32", "f64")
FP8 = ("e4m3", "e5m2")


def _bits(ty: str) -> int:
    return TYPES[ty].element_bits


def _held(ty: str) -> str:
    """Compilers keep 8-bit values in 16-bit registers."""
    return f"{ty[0]}16" if _bits(ty) == 8 else ty


def _ftz(out: str, ty: str) -> tuple[str, ...]:
    return maybe("ftz") if "f32" in (out, ty) else maybe()


def _sat(out: str, ty: str) -> tuple[str, ...]:
    return maybe() if "bf16" in (out, ty) else maybe("sat")


def _between_integers() -> Iterator[Form]:
    for out, ty in product(ALL_INTEGERS, repeat=2):
        fits = (
            _bits(out) >= _bits(ty) if out[0] == ty[0] else out[0] == "s" and _bits(out) > _bits(ty)
        )
        for name in spell("cvt", maybe() if fits else maybe("sat"), out, ty):
            yield op(name, _held(out), _held(ty))
            if max(_bits(out), _bits(ty)) < 32:
                yield op(f"{name}/in-b32", "b32", "b32")
            if min(_bits(out), _bits(ty)) < 64 and ".sat" not in name:
                yield op(f"{name}/in-b64", "b64", "b64")
    for ty in ("u8", "s8"):
        yield op(f"cvt.s32.{ty}/in-b8", "s32", ty)
        yield op(f"cvt.sat.{ty}.s32/in-b8", ty, "s32")


def _integers_and_floats() -> Iterator[Form]:
    for real, whole in product(FLOATS, ALL_INTEGERS):
        modifiers = (_ftz(real, whole), _sat(real, whole))
        if (real, _bits(whole)) == ("bf16", 8):
            continue
        for name in spell("cvt", ROUNDINGS, *modifiers, real, whole):
            yield op(name, real, f"{_held(whole)}:ties:{real}")
        for name in spell("cvt", WHOLE_ROUNDINGS, *modifiers, whole, real):
            yield op(name, _held(whole), f"{real}:whole:{_bits(whole)}")
    for whole in ("u8", "s8", "u16", "s16", "u32", "s32"):
        wide = "b32" if _bits(whole) < 32 else "b64"
        yield op(f"cvt.rn.f32.{whole}/in-{wide}", "f32", wide)
        yield op(f"cvt.rzi.{whole}.f32/in-{wide}", wide, f"f32:whole:{_bits(whole)}")


def _subnormal_input(rows: list[Row], lane: int, _out: int) -> bool:
    """From f32 to f16 the H100 ignores .ftz, though the manual has it flush the input."""
    return FORMATS["f32"].is_subnormal(rows[lane][0])


def _nan_below_tf32(rows: list[Row], lane: int, _out: int) -> bool:
    """cvt.rna turns a NaN into a number if its payload lies wholly in the 13 discarded bits."""
    f32 = FORMATS["f32"]
    return 0 < (rows[lane][0] & ~f32.sign) - f32.infinity < 1 << 13


def _between_floats() -> Iterator[Form]:
    for out, ty in product(FLOATS, repeat=2):
        roundings: tuple[str, ...] = maybe()
        operand = ty
        if out == ty:
            roundings, operand = maybe(*WHOLE_ROUNDINGS), f"{ty}:whole:{FORMATS[ty].mantissa + 1}"
        elif _bits(out) < _bits(ty):
            roundings, operand = ROUNDINGS, f"{ty}:ties:{out}"
        elif _bits(out) == _bits(ty):
            roundings, operand = maybe(*ROUNDINGS), f"{ty}:ties:{out}"
        elif ty == "bf16":
            roundings = maybe("rn")
        for name in spell("cvt", roundings, _ftz(out, ty), _sat(out, ty), out, ty):
            ignores_ftz = (out, ty) == ("f16", "f32") and name.startswith(
                ("cvt.rm.ftz", "cvt.rp.ftz")
            )
            yield op(name, out, operand, unspecified=_subnormal_input if ignores_ftz else None)


def _every_byte(rng: Rng, _operands: tuple[str, ...]) -> list[Row]:
    return [
        (high << 8 | low,)
        for high, low in zip(rng.shuffled(range(LANES)), rng.shuffled(range(LANES)))
    ]


def _narrow_formats() -> Iterator[Form]:
    relu, satfinite = maybe("relu"), maybe("satfinite")
    for half in ("f16", "bf16"):
        operand = f"f32:ties:{half}"
        for name in spell(
            "cvt", ("rn", "rz"), ("relu", "satfinite", "relu.satfinite"), half, "f32"
        ):
            yield op(name, half, operand, exact_nan="relu" in name)
        for name in spell("cvt", ("rn", "rz"), relu, satfinite, f"{half}x2", "f32"):
            yield op(name, f"{half}x2", operand, operand, exact_nan="relu" in name)
    for name in (
        *spell("cvt.rna", satfinite, "tf32.f32"),
        *spell("cvt", ("rn", "rz"), relu, "tf32.f32"),
    ):
        yield op(
            name, "tf32", "f32:ties:tf32", unspecified=_nan_below_tf32 if ".rna" in name else None
        )
    for fp8 in FP8:
        for name in spell("cvt.rn.satfinite", relu, f"{fp8}x2.f32"):
            yield op(
                name, f"{fp8}x2", f"f32:ties:{fp8}", f"f32:ties:{fp8}", exact_nan="relu" in name
            )
        for name in spell("cvt.rn.satfinite", relu, f"{fp8}x2.f16x2"):
            yield op(name, f"{fp8}x2", f"f16x2:ties:{fp8}", exact_nan="relu" in name)
        for name in spell("cvt.rn", relu, f"f16x2.{fp8}x2"):
            yield op(name, "f16x2", f"{fp8}x2", exact_nan="relu" in name, make_rows=_every_byte)


def _packs() -> Iterator[Form]:
    for name in spell("cvt.pack.sat", ("u16", "s16"), "s32"):
        yield op(name, "u32", "s32", "s32")
    for name in spell("cvt.pack.sat", ("u8", "s8", "u4", "s4", "u2", "s2"), "s32.b32"):
        yield op(name, "u32", "s32", "s32", "b32")


def forms() -> Iterator[Form]:
    for group in (
        _between_integers,
        _integers_and_floats,
        _between_floats,
        _narrow_formats,
        _packs,
    ):
        yield from group()
