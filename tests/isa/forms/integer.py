"""Integer arithmetic, carry chains, bit fields, logic and shifts."""

from collections.abc import Iterator
from functools import partial
from itertools import product

from .datatypes import BITS, INTEGERS, SIGNED, TYPES
from .form import Form, maybe, op, registers, spell, with_uniform
from .inputs import Row

WORDS = ("u32", "s32")
LONGS = ("u32", "s32", "u64", "s64")
PRMT_MODES = ("f4e", "b4e", "rc8", "ecl", "ecr", "rc16")


def _no_quotient(ty: str, rows: list[Row], lane: int, _out: int) -> bool:
    a, b = rows[lane]
    top = 1 << TYPES[ty].element_bits - 1
    return b == 0 or (ty in SIGNED and (a, b) == (top, 2 * top - 1))


def _field_past_255(rows: list[Row], lane: int, _out: int) -> bool:
    return max(rows[lane][-2:]) > 255


def _arithmetic() -> Iterator[Form]:
    for ty in INTEGERS:
        for name in spell(("add", "sub", "mul.lo", "mul.hi", "min", "max"), ty):
            yield op(name, ty, ty, ty)
        for name in spell(("mad.lo", "mad.hi", "sad"), ty):
            yield op(name, ty, ty, ty, ty)
        for name in spell(("div", "rem"), ty):
            yield op(name, ty, ty, ty, unspecified=partial(_no_quotient, ty))
    for ty, wide in (("u16", "u32"), ("s16", "s32"), ("u32", "u64"), ("s32", "s64")):
        yield op(f"mul.wide.{ty}", wide, ty, ty)
        yield op(f"mad.wide.{ty}", wide, ty, ty, wide)
    for opcode, ty in product(("abs", "neg"), SIGNED):
        yield op(f"{opcode}.{ty}", ty, ty)
    for name in spell(("add.sat", "sub.sat", "min.relu", "max.relu"), "s32"):
        yield op(name, "s32", "s32", "s32")
    for name in spell(("mad", "mad24"), "hi.sat.s32"):
        yield op(name, "s32", "s32", "s32", "s32")
    for half, ty in product(("lo", "hi"), WORDS):
        yield op(f"mul24.{half}.{ty}", ty, ty, ty)
        yield op(f"mad24.{half}.{ty}", ty, ty, ty, ty)
    for name in (
        *spell(("add", "min", "max"), ("u16x2", "s16x2")),
        *spell(("min", "max"), "relu.s16x2"),
    ):
        yield op(name, "s16x2", "s16x2", "s16x2")
    for name in spell(("dp4a", "dp2a.lo", "dp2a.hi"), WORDS, WORDS):
        yield op(name, "b32", "b32", "b32", "b32")


def _bit_fields() -> Iterator[Form]:
    for ty in ("b32", "b64"):
        count = f"u32:count:{ty[1:]}"
        yield op(f"popc.{ty}", "u32", ty)
        yield op(f"clz.{ty}", "u32", ty)
        yield op(f"brev.{ty}", ty, ty)
        yield op(f"bfi.{ty}", ty, ty, f"{ty}:random", count, count, unspecified=_field_past_255)
    for ty in LONGS:
        count = f"u32:count:{ty[1:]}"
        yield op(f"bfe.{ty}", ty, f"{ty}:random", count, count, unspecified=_field_past_255)
        for name in spell("bfind", maybe("shiftamt"), ty):
            yield op(name, "u32", ty)
    yield op("fns.b32", "b32", "b32", "u32:span:0:31", "s32:span:-4:4")
    yield op("fns.b32/far", "b32", "b32", "u32:span:0:31", "s32:span:-33:33")
    for mode in ("clamp", "wrap"):
        yield op(f"bmsk.{mode}.b32", "b32", "u32:count:32", "u32:count:32")
        for ty in WORDS:
            yield op(f"szext.{mode}.{ty}", ty, ty, "u32:count:32")


def _logic() -> Iterator[Form]:
    for ty in ("pred", *BITS):
        for name in spell(("and", "or", "xor"), ty):
            yield op(name, ty, ty, ty)
        yield op(f"not.{ty}", ty, ty)
    for ty in BITS:
        yield op(f"cnot.{ty}", ty, ty)
        yield op(f"shl.{ty}", ty, ty, f"u32:count:{ty[1:]}")
    for ty in BITS + INTEGERS:
        yield op(f"shr.{ty}", ty, ty, f"u32:count:{ty[1:]}")
    for name in spell("shf", ("l", "r"), ("clamp", "wrap"), "b32"):
        yield op(name, "b32", "b32:random", "b32:random", "u32:count:32")
    for name in spell("prmt.b32", maybe(*PRMT_MODES)):
        yield op(name, "b32", "b32:random", "b32:random", "b32")


def _lookup_tables() -> Iterator[Form]:
    for first in range(0, 256, 8):
        body = "\n".join(f"lop3.b32 %d{n}, %a0, %a1, %a2, {first + n:#04x};" for n in range(8))
        yield Form(f"lop3.b32/{first:02x}-{first + 7:02x}", body, ("b32",) * 8, ("b32",) * 3)
    ins = ("b32", "b32", "b32", "pred")
    for name, table in product(spell("lop3", ("and", "or"), "b32"), ("0x80", "0x28", "0x1a")):
        yield Form(
            f"{name}/{table}", f"{name} %d0|%d1, %a0, %a1, %a2, {table}, %a3;", ("b32", "pred"), ins
        )
        yield Form(
            f"{name}/{table}-sink", f"{name} _|%d0, %a0, %a1, %a2, {table}, %a3;", ("pred",), ins
        )


def _carries() -> Iterator[Form]:
    for ty in LONGS:
        for name in (
            *spell(("add", "sub"), "cc", ty),
            *spell(("addc", "subc"), maybe("cc"), ty),
            *spell("mad", ("lo", "hi"), "cc", ty),
            *spell("madc", ("lo", "hi"), maybe("cc"), ty),
        ):
            count, family = (
                3 if name.startswith("mad") else 2,
                "sub" if name.startswith("sub") else "add",
            )
            lines, outs, ins = [f"{name} %d0, {registers('a', count)};"], [ty], [ty] * count
            if name[3] == "c":
                lines.insert(0, f"{family}.cc.{ty} %d0, {registers('a', 2, count)};")
                ins += [ty, ty]
            if ".cc." in name:
                lines.append(f"{family}c.{ty} %d1, 0, 0;")
                outs.append(ty)
            yield Form(name, "\n".join(lines), tuple(outs), tuple(ins))
    for ty, family in product(("u32", "u64"), ("add", "sub")):
        steps = (f"{family}.cc", f"{family}c.cc", f"{family}c")
        body = "\n".join(
            f"{step}.{ty} %d{n}, {registers('a', 2, 2 * n)};" for n, step in enumerate(steps)
        )
        yield Form(f"{family}c.cc.{ty}/chain", body, (ty,) * 3, (ty,) * 6)
        body = f"""{family}.cc.{ty} %d0, %a0, %a1;
@%a4 {family}.cc.{ty} %d0, %a2, %a3;
{family}.{ty} %d1, %a0, %a3;
{family}c.{ty} %d1, %d1, 0;"""
        yield Form(f"{family}.cc.{ty}/guarded", body, (ty, ty), (ty, ty, ty, ty, "pred"))
    for first, second in (("add", "sub"), ("sub", "add")):
        body = f"{first}.cc.u32 %d0, %a0, %a1;\n{second}c.u32 %d1, %a0, %a1;"
        yield Form(f"{second}c.u32/after-{first}.cc", body, ("u32", "u32"), ("u32", "u32"))
    for ty in ("u32", "u64"):
        body = f"""mul.lo.{ty} %d0, %a0, %a2;
mul.hi.{ty} %d1, %a0, %a2;
mad.lo.cc.{ty} %d1, %a1, %a2, %d1;
madc.hi.{ty} %d2, %a1, %a2, 0;
mad.lo.cc.{ty} %d1, %a0, %a3, %d1;
madc.hi.cc.{ty} %d2, %a0, %a3, %d2;
addc.{ty} %d3, 0, 0;"""
        yield Form(f"madc.hi.cc.{ty}/chain", body, (ty,) * 4, (ty,) * 4)


def forms() -> Iterator[Form]:
    for group in (_arithmetic, _bit_fields, _logic):
        yield from with_uniform(group())
    yield from _lookup_tables()
    yield from _carries()
