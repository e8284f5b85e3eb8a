"""ld, st, atom and red in each state space, and cvta and isspacep.

Each lane owns a 16-byte cell, which it reaches at an offset that depends on its inputs.
No form lets an address leak into its results.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import product

from prng import Rng

from .datatypes import HALVES, TYPES
from .form import Form, maybe, registers, spell

ELEMENTS = (*(f"{kind}{bits}" for bits in (8, 16, 32, 64) for kind in "bus"), "f32", "f64")
SCOPES = ("cta", "cluster", "gpu", "sys")
TABLE = Rng("table").data(256)
TABLE_TEXT = ", ".join(map(str, TABLE))
SHARED = ".shared .align 16 .b8 cells[4096];"
LOCAL = ".local .align 16 .b8 cell[16];"
CONST = f".const .align 16 .b8 table[256] = {{{TABLE_TEXT}}};"
POLICY = ".reg .b64 %policy;\ncreatepolicy.fractional.L2::evict_last.b64 %policy, 0.5;"
WRITABLE_HOMES = ("global", "shared", "local")


@dataclass(frozen=True)
class Place:
    """Somewhere to load from or store to."""

    space: str  # As the instruction spells it; "" is generic.
    home: str  # Where the memory really is.
    setup: str  # Leaves the address within home in %cell.
    declarations: str = ""
    label: str = ""
    size: int = 16
    writable: bool = True
    bits: int = 64

    def name(self, instruction: str, *variants: str) -> str:
        variant = "-".join(filter(None, (self.label, *variants)))
        return f"{instruction}/{variant}" if variant else instruction

    def point(self, width: int, index: str) -> str:
        """Sets %p to an aligned address in the cell, as the instruction needs it."""
        lines = [f".reg .b{self.bits} %cell, %p;", self.setup]
        lines += [
            f"cvt.u{self.bits}.u32 %p, {index};",
            f"and.b{self.bits} %p, %p, {self.size - width};",
        ]
        lines.append(f"add.u{self.bits} %p, %p, %cell;")
        if not self.space:
            lines.append(f"cvta.{self.home}.u64 %p, %p;")
        return "\n".join(lines)

    def fill(self, low: str, high: str) -> str:
        return f"st.{self.home}.b64 [%cell], {low};\nst.{self.home}.b64 [%cell+8], {high};"

    def dump(self, low: str, high: str) -> str:
        return f"ld.{self.home}.b64 {low}, [%cell];\nld.{self.home}.b64 {high}, [%cell+8];"


def _generic(place: Place) -> Place:
    return replace(place, space="", label=f"to-{place.home}")


IN_GLOBAL = Place("global", "global", "mad.wide.u32 %cell, %i, 16, %work;")
IN_SHARED64 = Place(
    "shared", "shared", "mov.u64 %cell, cells;\nmad.wide.u32 %cell, %i, 16, %cell;", SHARED
)
IN_SHARED = replace(
    IN_SHARED64, setup="mov.u32 %cell, cells;\nmad.lo.u32 %cell, %i, 16, %cell;", bits=32
)
IN_LOCAL = Place("local", "local", f"{LOCAL}\nmov.u64 %cell, cell;")
IN_CONST = Place("const", "const", "mov.u64 %cell, table;", CONST, size=256, writable=False)
IN_PARAM = Place("param", "param", "mov.u64 %cell, p_struct;", size=256, writable=False)
IN_INPUT = Place("global", "global", "mov.u64 %cell, %in;", size=2048, writable=False)
WRITABLE = (IN_GLOBAL, IN_SHARED, IN_LOCAL, *map(_generic, (IN_GLOBAL, IN_SHARED64, IN_LOCAL)))
OTHER_SHARED = (
    replace(IN_SHARED64, label="address64"),
    replace(IN_SHARED, space="shared::cta"),
    replace(IN_SHARED, space="shared::cluster"),
    replace(IN_SHARED, label="dynamic", declarations=".extern .shared .align 16 .b8 cells[];"),
)
BACKGROUND = ("0x1716151413121110", "0x2f2e2d2c2b2a2928")


def _vector(prefix: str, count: int, first: int = 0) -> str:
    names = registers(prefix, count, first)
    return f"{{{names}}}" if count > 1 else names


def _spelling(ty: str, count: int) -> str:
    return f"v{count}.{ty}" if count > 1 else ty


def _form(
    place: Place, name: str, lines: list[str], outs: tuple[str, ...], ins: tuple[str, ...]
) -> Form:
    if "cache_hint" in name:
        lines = [POLICY, *lines]
    return Form(
        name,
        "\n".join(lines),
        outs,
        ins,
        exact_nan=name.startswith(("ld", "st")),
        declarations=place.declarations,
        struct_param=TABLE if place.home == "param" else b"",
        dynamic_shared=4096 if place.label == "dynamic" else 0,
        stream=0,
    )


def _hint(name: str) -> str:
    return ", %policy" if "cache_hint" in name else ""


def _load(place: Place, ty: str, count: int, held: str, before: str = "", after: str = "") -> Form:
    (name,) = spell("ld", before, place.space, after, _spelling(ty, count))
    lines = [place.point(TYPES[ty].size * count, "%a2")]
    if place.writable:
        lines.append(place.fill("%a0", "%a1"))
    lines.append(f"{name} {_vector('d', count)}, [%p]{_hint(name)};")
    name = place.name(name, f"in-{held}" if held != ty else "")
    return _form(place, name, lines, (held,) * count, ("b64:random", "b64:random", "u32:random"))


def _store(place: Place, ty: str, count: int, held: str, before: str = "", after: str = "") -> Form:
    (name,) = spell("st", before, place.space, after, _spelling(ty, count))
    lines = [place.point(TYPES[ty].size * count, "%a0"), place.fill(*BACKGROUND)]
    lines += [f"{name} [%p], {_vector('a', count, 1)}{_hint(name)};", place.dump("%d0", "%d1")]
    name = place.name(name, f"from-{held}" if held != ty else "")
    operand = held if held[0] == "f" else f"b{held[1:]}"
    return _form(place, name, lines, ("b64", "b64"), ("u32:random", *(operand,) * count))


def _shapes() -> Iterator[tuple[str, int, str]]:
    """(type, vector length, register type), with every widening of a scalar."""
    for ty in ELEMENTS:
        bits = TYPES[ty].element_bits
        yield ty, 1, ty
        if ty[0] != "f":
            yield from ((ty, 1, f"b{wider}") for wider in (16, 32, 64) if wider > bits)
        for count in (2, 4):
            if bits * count <= 128 and (ty[0] != "b" or bits == 32):
                yield ty, count, "b16" if bits == 8 else ty
    yield "s16", 2, "b32"
    yield "s8", 4, "b32"


def _loads_and_stores() -> Iterator[Form]:
    for place, shape in product(WRITABLE, _shapes()):
        yield _load(place, *shape)
        yield _store(place, *shape)
    for shape in _shapes():
        yield _load(IN_CONST, *shape)
        yield _load(IN_PARAM, *shape)
        yield _load(IN_INPUT, *shape, after="nc")
    for shape in (("s8", 1, "b32"), ("u32", 1, "u32"), ("f32", 4, "f32")):
        for place in OTHER_SHARED:
            yield _load(place, *shape)
            yield _store(place, *shape)
        yield _load(_generic(IN_CONST), *shape)
        yield _load(_generic(IN_PARAM), *shape)
        yield _load(replace(IN_PARAM, space="param::entry"), *shape)


def _qualified() -> Iterator[Form]:
    word = ("u32", 1, "u32")
    evictions = (
        *(f"L1::evict_{when}" for when in ("normal", "unchanged", "first", "last")),
        "L1::no_allocate",
    )
    for place in (IN_GLOBAL, IN_SHARED, _generic(IN_GLOBAL)):
        for order in ("weak", "volatile", *spell(("relaxed", "acquire"), SCOPES)):
            yield _load(place, *word, before=order)
        for order in ("weak", "volatile", *spell(("relaxed", "release"), SCOPES)):
            yield _store(place, *word, before=order)
    prefetches = ("L2::64B", "L2::128B", "L2::256B")
    for hint in ("ca", "cg", "cs", "lu", "cv", "L2::cache_hint", *prefetches, *evictions):
        yield _load(IN_GLOBAL, *word, after=hint)
    for hint in (
        "ca.nc",
        "cg.nc",
        "cs.nc",
        *spell("nc", ("L2::cache_hint", *prefetches, *evictions)),
    ):
        yield _load(IN_INPUT, *word, after=hint)
    for hint in ("wb", "cg", "cs", "wt", "L2::cache_hint", *evictions):
        yield _store(IN_GLOBAL, *word, after=hint)
    yield _load(IN_GLOBAL, *word, before="mmio.relaxed.sys")
    yield _store(IN_GLOBAL, *word, before="mmio.relaxed.sys")
    for name in (
        *spell("membar", ("cta", "gl", "sys")),
        *spell("fence", ("sc", "acq_rel"), SCOPES),
        *spell("prefetch.global", ("L1", "L2")),
    ):
        operand = " [%p]" if name.startswith("prefetch") else ""
        lines = [IN_GLOBAL.point(16, "%i"), IN_GLOBAL.fill("%a0", "%a0"), f"{name}{operand};"]
        yield _form(IN_GLOBAL, name, [*lines, "ld.global.b64 %d0, [%p];"], ("b64",), ("b64",))


def _wide() -> Iterator[Form]:
    for place in WRITABLE:
        start, pair = [".reg .b128 %q;", place.point(16, "%i")], ("b64", "b64")
        load, store = spell(("ld", "st"), place.space, "b128")
        lines = [*start, place.fill("%a0", "%a1"), f"{load} %q, [%p];", "mov.b128 {%d0, %d1}, %q;"]
        yield _form(place, place.name(load), lines, pair, pair)
        lines = [*start, "mov.b128 %q, {%a0, %a1};", f"{store} [%p], %q;", place.dump("%d0", "%d1")]
        yield _form(place, place.name(store), lines, pair, pair)


def _addressing() -> Iterator[Form]:
    ins = ("b64:random",)
    for ty, count in (("s8", 1), ("u16", 1), ("u32", 1), ("f64", 1), ("f32", 4)):
        name, held = f"ldu.global.{_spelling(ty, count)}", "b32" if ty == "s8" else ty
        body = f"shr.u32 %flag, %i, 5;\nmad.wide.u32 %at, %flag, 16, %in;\n{name} {_vector('d', count)}, [%at];"
        yield Form(name, body, (held,) * count, ins, exact_nan=True)
    for space in ("const", "global", "param"):
        symbol, declaration = (
            ("p_struct", "") if space == "param" else ("table", CONST.replace("const", space))
        )
        body = f"ld.{space}.u32 %d0, [{symbol}];\nld.{space}.s16 %d1, [{symbol}+0x2a];"
        param = TABLE if space == "param" else b""
        yield Form(
            f"ld.{space}.u32/symbol",
            body,
            ("u32", "s32"),
            ins,
            declarations=declaration,
            struct_param=param,
        )
    for place in WRITABLE:
        (load,) = spell("ld", place.space, "u32")
        lines = [place.point(16, "%i"), place.fill("%a0", "%a0"), f"add.u{place.bits} %p, %p, 12;"]
        lines += [f"{load} %d0, [%p+-8];", f"{load} %d1, [%p+(2-14)];"]
        yield _form(place, place.name(load, "negative-offset"), lines, ("u32", "u32"), ins)
        (store,) = spell("st", place.space, "u32")
        lines = [place.point(16, "%i"), place.fill("%a0", "%a0"), f"@%a1 {store} [%p+4], -5;"]
        lines += [f"@!%a1 mov.u{place.bits} %p, 0;", "mov.u32 %d2, 9;", f"@%a1 {load} %d2, [%p];"]
        lines.append(place.dump("%d0", "%d1"))
        yield _form(
            place, place.name(store, "guarded"), lines, ("b64", "b64", "u32"), (*ins, "pred")
        )
    for label, (ty, declaration) in {
        "partial": ("s32", "table[8] = {1, -2, 0x30}"),
        "matrix": ("u16", "table[2][4] = {{1, 2, 3, 4}, {5, 6, 7, 8}}"),
        "floats": ("f32", "table[] = {0.1, -1.5, 0f7F800000, 1e10, 2., 0.0, -0.0, 3.25}"),
        "doubles": ("f64", "table[8] = {0.1, 0d4000000000000001, -1e300}"),
        "none": ("u64", "table[8]"),
    }.items():
        body = f"and.b32 %flag, %i, 7;\nmov.u64 %at, table;\nmad.wide.u32 %at, %flag, {TYPES[ty].size}, %at;"
        body += f"\nld.global.{ty} %d0, [%at];"
        yield Form(
            f"ld.global.{ty}/initializer-{label}",
            body,
            (ty,),
            ins,
            declarations=f".global .{ty} {declaration};",
        )
    for space in ("global", "const"):
        declarations = f"{CONST.replace('const', space)}\n.global .u64 pointer = generic(table)+8;"
        body = "ld.global.u64 %at, [pointer];\nld.u32 %d0, [%at];"
        yield Form(
            f"ld.u32/initializer-{space}-pointer", body, ("u32",), ins, declarations=declarations
        )


def _function_params() -> Iterator[Form]:
    for ty, count, held in _shapes():
        if held not in (ty, "b32") or ty[0] == "b":
            continue
        spelling, values = _spelling(ty, count), _vector("x", count)
        function = f""".func (.param .align 16 .b8 result[32]) relay(.param .align 16 .b8 argument[32])
{{
  .reg .{held} %x<{count}>;
  ld.param.{spelling} {values}, [argument+16];
  st.param.{spelling} [result], {values};
  ret;
}}"""
        body = f"""{{
.param .align 16 .b8 there[32];
.param .align 16 .b8 back[32];
st.param.{spelling} [there+16], {_vector("a", count)};
call.uni (back), relay, (there);
ld.param.{spelling} {_vector("d", count)}, [back];
}}"""
        name, operands = f"st.param.{spelling}/from-{held}", (held,) * count
        yield Form(name, body, operands, operands, exact_nan=True, declarations=function, stream=0)


def _atomic(
    place: Place, opcode: str, operation: str, ty: str, count: int = 1, order: str = ""
) -> Form:
    """Results: the memory afterwards, the rest of the cell's checksum, and what atom returned."""
    (name,) = spell(opcode, order, place.space, operation, _spelling(ty, count))
    size, bits = TYPES[ty].size, f"b{8 * TYPES[ty].size}"
    (load, store), operands = spell(("ld", "st"), place.space, bits), 3 if operation == "cas" else 2
    olds, news = ([f"%a{operands * n + side}" for n in range(count)] for side in (0, 1))
    value = (
        f"{{{', '.join(news)}}}" if count > 1 else news[0] + (", %a2" if operation == "cas" else "")
    )
    returned = f"{_vector('d', count, count + 1)}, " if opcode == "atom" else ""

    lines = [".reg .b64 %low, %high;", place.point(size * count, "%i"), place.fill(*BACKGROUND)]
    lines += [f"{store} [%p+{n * size}], {old};" for n, old in enumerate(olds)]
    lines.append(f"{name} {returned}[%p], {value}{_hint(name)};")
    lines += [f"{load} %d{n}, [%p+{n * size}];\n{store} [%p+{n * size}], 0;" for n in range(count)]
    lines += [place.dump("%low", "%high"), f"xor.b64 %d{count}, %low, %high;"]
    outs = (*(ty,) * count, "b64", *((bits,) * count if returned else ()))
    return _form(place, place.name(name), lines, outs, (ty,) * (operands * count))


def _atomics() -> Iterator[Form]:
    reductions = [
        *product(("and", "or", "xor"), ("b32", "b64")),
        *product(("add",), ("u32", "s32", "u64", "f32", "f64")),
        *product(("inc", "dec"), ("u32",)),
        *product(("min", "max"), ("u32", "s32", "u64", "s64")),
        *product(("add.noftz",), HALVES),
    ]
    swaps = [("exch", "b32"), ("exch", "b64"), ("cas", "b16"), ("cas", "b32"), ("cas", "b64")]
    places = (IN_GLOBAL, IN_SHARED, _generic(IN_GLOBAL), _generic(IN_SHARED64))
    for place in places:
        yield from (_atomic(place, "atom", *pair) for pair in reductions + swaps)
        yield from (_atomic(place, "red", *pair) for pair in reductions)
    for opcode in ("atom", "red"):
        orders = ("relaxed", "release", "acquire", "acq_rel")[: 4 if opcode == "atom" else 2]
        for place, order in product(
            places[:2], filter(None, spell(maybe(*orders), maybe(*SCOPES)))
        ):
            yield _atomic(place, opcode, "add", "u32", order=order)
        yield from (_atomic(place, opcode, "add", "u32") for place in OTHER_SHARED)
        yield _atomic(IN_GLOBAL, opcode, "add.L2::cache_hint", "u32")
        yield from (_atomic(IN_GLOBAL, opcode, "add", "f32", count) for count in (2, 4))
        for operation, ty, count in product(("add", "min", "max"), HALVES, (2, 4, 8)):
            if TYPES[ty].size * count <= 16:
                yield _atomic(IN_GLOBAL, opcode, f"{operation}.noftz", ty, count)
    for place, operation in product(places, ("exch", "cas")):
        (name,) = spell("atom", place.space, operation, "b128")
        lines = [".reg .b128 %old, %x, %y;", place.point(16, "%i"), place.fill("%a0", "%a2")]
        lines += [
            "selp.b64 %d0, %a2, %a0, %a3;",
            "mov.b128 %x, {%a1, %d0};",
            "mov.b128 %y, {%a2, %a1};",
        ]
        lines += [
            f"{name} %old, [%p], %x{', %y' if operation == 'cas' else ''};",
            "mov.b128 {%d2, %d3}, %old;",
        ]
        lines.append(place.dump("%d0", "%d1"))
        yield _form(place, place.name(name), lines, ("b64",) * 4, ("b64", "b64", "b64", "pred"))


def _spaces() -> Iterator[Form]:
    places = (IN_GLOBAL, IN_SHARED64, IN_LOCAL, IN_CONST)
    for place in (
        *places,
        replace(IN_SHARED64, space="shared::cta"),
        replace(IN_SHARED64, space="shared::cluster"),
    ):
        start = [
            place.point(4, "%a1"),
            ".reg .b64 %g;",
            *([place.fill("%a0", "%a0")] if place.writable else []),
        ]
        start.append(f"cvta.{place.space}.u64 %g, %p;")
        ins = ("b64:random", "u32:random")
        yield _form(place, f"cvta.{place.space}.u64", [*start, "ld.u32 %d0, [%g];"], ("u32",), ins)
        lines = [*start, f"cvta.to.{place.space}.u64 %p, %g;", f"ld.{place.space}.u32 %d0, [%p];"]
        yield _form(place, f"cvta.to.{place.space}.u64", lines, ("u32",), ins)
    for place, symbol in (
        (IN_SHARED64, "cells"),
        (IN_LOCAL, "cell"),
        (IN_CONST, "table"),
        (IN_PARAM, "p_struct"),
    ):
        lines = [".reg .b64 %cell, %g;", place.setup, f"cvta.{place.home}.u64 %g, {symbol}+8;"]
        lines += [f"isspacep.{place.home} %d0, %g;", f"mov.u64 %cell, {symbol};"]
        lines += [f"cvta.{place.home}.u64 %cell, %cell;", "sub.u64 %d1, %g, %cell;"]
        yield _form(place, f"cvta.{place.home}.u64/symbol", lines, ("pred", "u64"), ("pred",))

    mixed = [
        LOCAL,
        ".reg .b64 %g, %other;",
        "mad.wide.u32 %g, %i, 16, %work;",
        "cvta.global.u64 %g, %g;",
    ]
    mixed += ["cvta.shared.u64 %other, cells;", "@%a0 mad.wide.u32 %g, %i, 16, %other;"]
    mixed += ["cvta.local.u64 %other, cell;", "@%a1 mov.u64 %g, %other;", "st.u32 [%g], %a2;"]
    ins3 = ("pred", "pred", "u32")
    for space in (*WRITABLE_HOMES, "shared::cta", "shared::cluster"):
        lines = [*mixed, f"isspacep.{space} %d0, %g;", "ld.u32 %d1, [%g];"]
        yield _form(IN_SHARED, f"isspacep.{space}", lines, ("pred", "u32"), ins3)
    yield _form(IN_SHARED, "isspacep.const", [*mixed, "isspacep.const %d0, %g;"], ("pred",), ins3)


def _stack() -> Iterator[Form]:
    body = """.reg .b64 %saved, %size, %first, %second;
stacksave.u64 %saved;
mad.wide.u32 %size, %a2, 8, 8;
alloca.u64 %first, %size, 8;
alloca.u64 %second, 16, 16;
mad.wide.u32 %first, %a2, 8, %first;
st.local.b64 [%first], %a0;
st.local.b64 [%second+8], %a1;
ld.local.b64 %d0, [%first];
ld.local.b64 %d1, [%second+8];
stackrestore.u64 %saved;"""
    yield Form("alloca.u64", body, ("b64", "b64"), ("b64", "b64", "u32:span:0:7"))


def _asynchronous_copies() -> Iterator[Form]:
    for cache, size in (("ca", 4), ("ca", 8), ("ca", 16), ("cg", 16)):
        name = f"cp.async.{cache}.shared.global"
        for label, tail in (("", ""), ("-short", ", %flag"), ("-ignored", ", %a2")):
            lines = [
                IN_SHARED.point(size, "%a1"),
                IN_SHARED.fill(*BACKGROUND),
                "shr.u32 %flag, %i, 1;",
            ]
            lines += ["mad.wide.u32 %at, %flag, 16, %in;", f"rem.u32 %flag, %a1, {size + 1};"]
            lines += [
                f"{name} [%p], [%at], {size}{tail};",
                "cp.async.commit_group;",
                "cp.async.wait_group 0;",
            ]
            lines.append(IN_SHARED.dump("%d0", "%d1"))
            yield _form(
                IN_SHARED,
                f"{name}/{size}{label}",
                lines,
                ("b64", "b64"),
                ("b64", "u32:random", "pred"),
            )


def forms() -> Iterator[Form]:
    for group in (
        _loads_and_stores,
        _qualified,
        _wide,
        _addressing,
        _function_params,
        _atomics,
        _spaces,
        _stack,
        _asynchronous_copies,
    ):
        yield from group()
