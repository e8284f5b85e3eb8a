"""mov, the ways to spell an operand, constant operands, guards and calls."""

from collections.abc import Iterator
from itertools import product

from .comparison import SCALARS
from .datatypes import BITS, INTEGERS, TYPES
from .form import Form, op, registers

INTEGER_LITERALS = {
    "decimal": "12345",
    "negative": "-12345",
    "hex": "0x7aBc",
    "hex-upper": "0XFEDC",
    "octal": "01234",
    "binary": "0b101101",
    "binary-upper": "0B11U",
    "unsigned": "4321U",
    "all-ones": "0xFFFFFFFFFFFFFFFF",
    "long": "-9223372036854775807",
    "warp-size": "WARP_SZ",
    "precedence": "3+4*5-6/4",
    "bitwise": "((1<<9)|0x33&~1^6)",
    "signed-shift": "(-64>>2)",
    "unsigned-shift": "((.u64)-64>>52)",
    "remainder": "(100 % 7)",
    "conditional": "(-1<1U?11:22)",
    "logical": "(!0+(2&&3)+(0||0)+(4!=5))",
}
FLOAT_LITERALS = {
    "decimal": "0.1",
    "negative": "-2.5",
    "exponent": "1.25e-3",
    "exponent-upper": "3E+4",
    "no-fraction": "7.",
    "minus-zero": "-0.0",
    "subnormal": "1e-41",
    "single": "0f3DCCCCCD",
    "single-upper": "0Fc0490fdb",
    "double": "0d3FB999999999999A",
    "double-upper": "0D3ff0000010000001",
    "infinity": "0dFFF0000000000000",
    "expression": "(1.0/3.0+2.0*0.5)",
}
SPECIAL_REGISTERS = (
    *(f"{name}.{axis}" for name in ("tid", "ntid", "ctaid", "nctaid") for axis in "xyz"),
    *(f"lanemask_{relation}" for relation in ("eq", "le", "lt", "ge", "gt")),
    "laneid",
)


def _moves() -> Iterator[Form]:
    for ty in ("pred", *SCALARS):
        yield op(f"mov.{ty}", ty, ty, exact_nan=True)
    for whole, part in (
        ("b16", "b8"),
        ("b32", "b8"),
        ("b32", "b16"),
        ("b64", "b16"),
        ("b64", "b32"),
    ):
        count = TYPES[whole].size // TYPES[part].size
        name, parts = f"mov.{whole}", (part,) * count
        yield Form(
            f"{name}/pack-{part}", f"{name} %d0, {{{registers('a', count)}}};", (whole,), parts
        )
        yield Form(
            f"{name}/unpack-{part}", f"{name} {{{registers('d', count)}}}, %a0;", parts, (whole,)
        )
        yield Form(
            f"{name}/sink-{part}", f"{name} {{{'_, ' * (count - 1)}%d0}}, %a0;", (part,), (whole,)
        )
    body = ".reg .b128 %q;\nmov.b128 %q, {%a0, %a1};\nmov.b128 {%d1, %d0}, %q;"
    yield Form("mov.b128/pack-unpack", body, ("b64", "b64"), ("b64", "b64"))
    yield Form("mov.b64/pack-constant", "mov.b64 %d0, {%a0, 0x1234};", ("b64",), ("b32",))
    yield Form("mov.b64/pack-f32", "mov.b64 %d0, {%a0, %a1};", ("b64",), ("f32", "f32"))
    yield Form("mov.b64/unpack-f64", "mov.b64 {%d0, %d1}, %a0;", ("b32", "b32"), ("f64",))
    for bits in (32, 64):
        yield op(f"mov.b{bits}/from-float", f"u{bits}", f"f{bits}")
        yield op(f"mov.b{bits}/to-float", f"f{bits}", f"s{bits}", exact_nan=True)
    body = ".reg .v2 .b32 %v;\nmov.v2.b32 %v, {%a0, %a1};\nmov.b32 %d0, %v.y;\nmov.b32 %d1, %v.x;"
    yield Form("mov.v2.b32", body, ("b32", "b32"), ("b32", "b32"))
    for ty, bits in (("f16", 16), ("f16x2", 32)):
        body = f".reg .{ty} %h;\nmov.b{bits} %h, %a0;\nadd.{ty} %h, %h, %h;\nmov.b{bits} %d0, %h;"
        yield Form(f"mov.b{bits}/{ty}-register", body, (ty,), (ty,))
    for special in SPECIAL_REGISTERS:
        yield Form(f"mov.u32/{special}", f"mov.u32 %d0, %{special};", ("u32",), ("pred",))
    yield Form("mov.u16/tid.x", "mov.u16 %d0, %tid.x;", ("u16",), ("pred",))


def _literals() -> Iterator[Form]:
    for (label, text), ty in product(INTEGER_LITERALS.items(), ("u16", "s32", "u64")):
        body = f"mov.{ty} %d0, {text};\nsub.{ty} %d1, {text}, %a0;"
        yield Form(f"mov.{ty}/literal-{label}", body, (ty, ty), (ty,), stream=0)
    for (label, text), ty in product(FLOAT_LITERALS.items(), ("f32", "f64")):
        if ty == "f64" and label.startswith("single"):
            continue  # The manual gives this no meaning. ptxas takes the 32 bits without converting them.
        body = f"mov.{ty} %d0, {text};\nmul.rn.{ty} %d1, %a0, {text};"
        yield Form(f"mov.{ty}/literal-{label}", body, (ty, ty), (ty,), stream=0)
    for ty, text in (("b32", "0f7FC01234"), ("b64", "0d7FF0000000000001")):
        yield Form(f"mov.{ty}/literal-nan", f"mov.{ty} %d0, {text};", (ty,), ("pred",))
    for text in ("0", "1", "-1"):
        body = f"mov.pred %d0, {text};\nxor.pred %d1, %a0, {text};"
        yield Form(f"mov.pred/literal{text}", body, ("pred", "pred"), ("pred",))


def _constants(name: str, ty: str, *tails: object, out: str = "") -> Form:
    """One instruction for each constant tail of operands. Compilers special-case these."""
    body = "\n".join(f"{name} %d{n}, %a0, {tail};" for n, tail in enumerate(tails))
    return Form(f"{name}/constants", body, (out or ty,) * len(tails), (ty,), stream=0)


def _constant_operands() -> Iterator[Form]:
    for ty in INTEGERS:
        top = 1 << TYPES[ty].element_bits - 1
        divisors = (1, 8, 7, -4, -10, -top) if ty[0] == "s" else (1, 8, 7, 641, top, 2 * top - 1)
        yield from (_constants(f"{opcode}.{ty}", ty, *divisors) for opcode in ("div", "rem"))
        yield from (_constants(f"mul.{half}.{ty}", ty, 0, -1, 16, -12345) for half in ("lo", "hi"))
        yield from (_constants(f"{opcode}.{ty}", ty, 0, -100) for opcode in ("min", "max"))
        yield _constants(f"setp.lt.{ty}", ty, 0, -1, top - 1, 5, out="pred")
    for ty, wide in (("u16", "u32"), ("s16", "s32"), ("u32", "u64"), ("s32", "s64")):
        yield _constants(f"mul.wide.{ty}", ty, 4, -4, 12345, out=wide)
    for opcode, ty in (*product(("shl",), BITS), *product(("shr",), INTEGERS)):
        bits = TYPES[ty].element_bits
        yield _constants(f"{opcode}.{ty}", ty, 0, 3, bits - 1, bits, bits + 1, 256)
    for ty in ("u32", "s32", "u64", "s64"):
        beyond = (
            () if ty == "s32" else ("60, 9", "200, 3")
        )  # The optimiser gets these wrong in s32.
        yield _constants(f"bfe.{ty}", ty, "0, 0", "8, 8", "5, 13", "24, 16", *beyond, "0, 64")
    for ty in ("b32", "b64"):
        yield _constants(
            f"bfi.{ty}", ty, "-1, 0, 0", "0, 8, 8", "-1, 24, 16", "0, 60, 9", "-1, 0, 64"
        )
    for direction, mode in product("lr", ("clamp", "wrap")):
        yield _constants(f"shf.{direction}.{mode}.b32", "b32", "%a0, 7", "5, 0", "5, 32", "5, 45")
    yield _constants(
        "prmt.b32", "b32", "0, 0x0123", "-1, 0x7531", "0, 0xba98", "0x12345678, 0xffff4c19"
    )
    for ty in ("f32", "f64"):
        for opcode in ("add.rn", "sub.rn", "add.rm", "mul.rn", "div.rn", "min", "max"):
            yield _constants(f"{opcode}.{ty}", ty, "0.0", "-0.0", "1.0", "-3.0")
        yield _constants(f"fma.rn.{ty}", ty, "1.0, 0.0", "0.0, -0.0", "0.1, -1.0")
        yield _constants(f"setp.neu.{ty}", ty, "0.0", "%a0", "0d7FF0000000000000", out="pred")
    for opcode in ("add.rn.ftz", "mul.rn.ftz"):
        yield _constants(f"{opcode}.f32", "f32", "-0.0", "1.0", "0f00000001")


def _guards() -> Iterator[Form]:
    for ty in ("u16", "s32", "u64", "f32", "f64"):
        body = f"mov.{ty} %d0, %a0;\n@%a2 add.{ty} %d0, %d0, %a1;\n@!%a3 sub.{ty} %d0, %a1, 1"
        body += ".0;" if ty[0] == "f" else ";"
        yield Form(f"add.{ty}/guarded", body, (ty,), (ty, ty, "pred", "pred"))
    body = "mov.pred %d0, %a2;\n@%d0 setp.lt.s32 %d0, %a0, %a1;"
    yield Form("setp.lt.s32/own-guard", body, ("pred",), ("s32", "s32", "pred"))
    body = ".reg .pred %p;\nsetp.ne.u32 %p, %a1, 0;\nmov.u32 %d0, 7;\n@%p div.u32 %d0, %a0, %a1;"
    yield Form("div.u32/guarded", body, ("u32",), ("u32", "u32"))
    body = "mov.u32 %d0, %a0;\n{\n.reg .u32 %a0;\nnot.b32 %a0, %a1;\nadd.u32 %d0, %d0, %a0;\n}\n"
    yield Form("add.u32/shadowed", body + "xor.b32 %d0, %d0, %a0;", ("u32",), ("u32", "u32"))


def _calls() -> Iterator[Form]:
    for ty in ("b32", "b64", "f32", "f64"):
        function = f""".func (.reg .{ty} %r) choose(.reg .{ty} %x, .reg .{ty} %y, .reg .b32 %n)
{{
  slct.{ty}.s32 %r, %x, %y, %n;
  ret;
}}"""
        body = "call.uni (%d0), choose, (%a0, %a1, %a2);"
        yield Form(
            f"call.uni/reg-{ty}",
            body,
            (ty,),
            (ty, ty, "s32"),
            exact_nan=True,
            declarations=function,
        )


def forms() -> Iterator[Form]:
    for group in (_moves, _literals, _constant_operands, _guards, _calls):
        yield from group()
