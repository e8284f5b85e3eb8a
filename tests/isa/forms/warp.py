"""Warp collectives under full and partial masks, and the block-wide reductions.

%a0 is the lane's member mask; the collective's own operands follow.
"""

from collections.abc import Iterator
from functools import cache, partial
from itertools import product

from prng import Rng

from .datatypes import type_of
from .form import Form, RowMaker, Unspecified, registers, spell
from .inputs import LANES, Row, source

FULL = 0xFFFFFFFF
SHUFFLES = ("up", "down", "bfly", "idx")
MEMBER = """.reg .pred %member;
mov.u32 %flag, %lanemask_eq;
and.b32 %flag, %flag, %a0;
setp.ne.u32 %member, %flag, 0;"""
SETTINGS = (
    "full",  # The whole warp, with a constant mask.
    "branch",  # The other lanes branch around the instruction.
    "guard",  # The other lanes are predicated off.
    "exited",  # The other lanes have exited, and the mask is full.
    "groups",  # Disjoint groups, each with its own mask, reach it together.
    "arms",  # The warp meets in two copies of the instruction, one in each arm of a branch.
)


def _masks(rng: Rng, setting: str, warp: int) -> list[int]:
    if setting == "full":
        return [FULL] * 32
    if setting == "groups":
        groups = [
            lane // (4 << warp) if warp < 3 else rng.below(2 + warp % 3) for lane in range(32)
        ]
        return [sum(1 << lane for lane in range(32) if groups[lane] == group) for group in groups]
    dense = rng.bits(32) | rng.bits(32)
    shapes = (
        0xFFFF,
        FULL - 1,
        1 << rng.below(32),
        0xFFFFFF00,
        FULL >> rng.between(1, 20),
        rng.bits(32) | 2,
    )
    return [shapes[warp] if warp < len(shapes) else dense] * 32


def _values(rng: Rng, operand: str, masks: list[int], style: int) -> list[int]:
    """One warp's values: all different, a few kinds, or the same in every member of a group."""
    column, bits = source(operand), type_of(operand).element_bits
    if operand.endswith(":random") or ":span" in operand or style == 0:
        return [rng.pick(column.edges) if rng.chance(10) else column.wild(rng) for _ in masks]
    common = style & 1 if bits == 1 else column.wild(rng)
    few = (common, common ^ 1, common ^ 1 << bits - 1)
    if style == 1:
        return [rng.pick(few) for _ in masks]
    return [common if masks[0] >> lane & 1 else rng.pick(few[1:]) for lane in range(32)]


@cache
def _row_maker(setting: str) -> RowMaker:
    def make(rng: Rng, operands: tuple[str, ...]) -> list[Row]:
        rows: list[Row] = []
        for warp, style in enumerate(rng.shuffled([0, 0, 1, 1, 2, 2, 3, 3])):
            masks = _masks(rng, setting, warp)
            alike = [FULL] * 32 if (setting, style) == ("arms", 3) else masks  # Both arms agree.
            rows += zip(masks, *(_values(rng, operand, alike, style) for operand in operands[1:]))
        return rows

    return make


def _collective(
    name: str,
    text: str,
    outs: tuple[str, ...],
    ins: tuple[str, ...],
    setting: str,
    unspecified: Unspecified | None = None,
) -> Form:
    """Places the instructions in text, which say MASK for the member mask, in a setting."""
    lines = text.replace(
        "MASK", "0xffffffff" if setting in ("full", "exited", "arms") else "%a0"
    ).splitlines()
    if setting == "branch":
        lines = ["@!%member bra DONE;", *lines, "DONE:"]
    elif setting == "guard":
        lines = [f"@%member {line}" for line in lines]
    elif setting == "exited":
        lines = ["@!%member exit;", *lines]
    elif setting == "arms":
        mark = "mad.wide.u32 %at, %i, 8, %work;"
        first, second = (
            [mark, "st.global.u32 [%at], 1;", *lines],
            [mark, *lines, "st.global.u16 [%at+4], 2;"],
        )
        lines = ["@%member bra OTHER;", *first, "bra DONE;", "OTHER:", *second, "DONE:"]
    if setting not in ("full", "groups"):
        lines = [MEMBER, *(f"mov.{out} %d{n}, 0;" for n, out in enumerate(outs)), *lines]
    name += f"-{setting}" if "/" in name else f"/{setting}"
    return Form(
        name,
        "\n".join(lines),
        outs,
        ("b32", *ins),
        unspecified=unspecified,
        make_rows=_row_maker(setting),
    )


def _reads_outsider(
    mode: str, b: int | None, c: int | None, rows: list[Row], index: int, out: int
) -> bool:
    """Whether a shuffle reads a lane outside the mask. None stands for a register operand."""
    row, lane = rows[index], index % 32
    offset, clamp = (row[2] if b is None else b) & 31, row[3] if c is None else c
    segment = clamp >> 8 & 31
    limit = lane & segment | clamp & 31 & ~segment
    other = {
        "up": lane - offset,
        "down": lane + offset,
        "bfly": lane ^ offset,
        "idx": lane & segment | offset & ~segment,
    }[mode]
    in_range = other >= limit if mode == "up" else other <= limit
    return out == 0 and in_range and bool(row[0] >> lane & 1) and not row[0] >> other & 1


def _shuffles() -> Iterator[Form]:
    for mode, setting in product(SHUFFLES, SETTINGS):
        name, edge = f"shfl.sync.{mode}.b32", 0 if mode == "up" else 31
        cases: dict[str, tuple[int | None, int | None]] = {
            "registers": (None, None),
            "lane": (None, edge),
        }
        cases["constant"] = (1, edge)
        if setting == "full":
            cases |= {f"width{width}": (None, 32 - width << 8 | edge) for width in (1, 2, 4, 8, 16)}
            cases |= {f"by{b}": (b, edge) for b in (0, 2, 16, 31, 37)}
        for label, (b, c) in cases.items():
            outs = ("b32",) if label == "constant" else ("b32", "pred")
            operands = f"%a1, {'%a2' if b is None else b}, {'%a3' if c is None else hex(c)}"
            text = f"{name} {'%d0|%d1' if len(outs) == 2 else '%d0'}, {operands}, MASK;"
            ins = ("b32:random", "s32:span:-3:36", "b32:random")
            outsider = None if setting == "arms" else partial(_reads_outsider, mode, b, c)
            yield _collective(f"{name}/{label}", text, outs, ins, setting, outsider)
    text = "mov.b32 %d0, %a1;\nshfl.sync.bfly.b32 %d0, %d0, 5, 31, MASK;"
    yield _collective("shfl.sync.bfly.b32/in-place", text, ("b32",), ("b32:random",), "full")


def _reductions() -> Iterator[Form]:
    for setting in SETTINGS:
        for name in (*spell("vote.sync", ("all", "any", "uni"), "pred"), "vote.sync.ballot.b32"):
            out = name.rpartition(".")[2]
            text = f"{name} %d0, %a1, MASK;\n{name} %d1, !%a1, MASK;"
            yield _collective(name, text, (out, out), ("pred",), setting)
        for ty in ("b32", "b64"):
            for name in spell("match", ("any", "all"), "sync", ty):
                yield _collective(name, f"{name} %d0, %a1, MASK;", ("b32",), (ty,), setting)
            name = f"match.all.sync.{ty}"
            yield _collective(
                f"{name}/pair", f"{name} %d0|%d1, %a1, MASK;", ("b32", "pred"), (ty,), setting
            )
        for name in (
            *spell("redux.sync", ("add", "min", "max"), ("u32", "s32")),
            *spell("redux.sync", ("and", "or", "xor"), "b32"),
        ):
            yield _collective(name, f"{name} %d0, %a1, MASK;", ("b32",), ("b32",), setting)


def _elections() -> Iterator[Form]:
    """Which lane wins is unspecified. That exactly one does, and that all know which, is not."""
    text = """elect.sync %d0|%d1, MASK;
vote.sync.ballot.b32 %d2, %d1, MASK;
shr.u32 %d3, %d2, %d0;
popc.b32 %d2, %d2;"""
    for setting in SETTINGS[:-1]:
        outs = ("b32", "pred", "b32", "b32")
        yield _collective("elect.sync", text, outs, (), setting, lambda _rows, _lane, out: out < 2)
    for setting in SETTINGS[:4]:
        yield _collective(
            "activemask.b32", "bar.warp.sync MASK;\nactivemask.b32 %d0;", ("b32",), (), setting
        )


def _barriers() -> Iterator[Form]:
    for barrier in ("bar", "bar.cta", "barrier", "barrier.cta"):
        aligned = ("", "aligned") if barrier.startswith("barrier") else ("",)
        for name in (
            *spell(barrier, "red.popc", aligned, "u32"),
            *spell(barrier, "red", ("and", "or"), aligned, "pred"),
        ):
            out = name.rpartition(".")[2]
            body = f".reg .pred %always;\nsetp.lt.u32 %always, %i, {LANES};\n{name} %d0, 0, %a0;"
            body += f"\n{name} %d1, 1, {LANES}, %always;\n{name} %d2, 2, !%always;"
            yield Form(name, body, (out,) * 3, ("pred",))

    slots = ".shared .align 16 .b8 slots[4096];"
    post = ".reg .b32 %base, %slot;\nmov.u32 %base, slots;\nmad.lo.u32 %slot, %i, 4, %base;\nst.shared.b32 [%slot], %a0;"

    def exchange(name: str, wait: str, distance: int) -> Form:
        read = f"xor.b32 %slot, %i, {distance};\nmad.lo.u32 %slot, %slot, 4, %base;\nld.shared.b32 %d0, [%slot];"
        return Form(
            name, f"{post}\n{wait}\n{read}\nDONE:", ("b32",), ("b32:random",), declarations=slots
        )

    for name in (
        *spell(("bar", "bar.cta"), "sync"),
        *spell(("barrier", "barrier.cta"), "sync", ("", "aligned")),
    ):
        yield exchange(name, f"{name} 0;", 255)
    yield exchange("bar.warp.sync", "bar.warp.sync -1;", 31)
    yield exchange(
        "barrier.sync/pairs-of-warps", "shr.u32 %flag, %i, 6;\nbarrier.sync %flag, 64;", 63
    )
    wait = ".reg .pred %p;\nmov.b32 %d0, 0;\nsetp.ge.u32 %p, %i, 128;\n@%p barrier.arrive 1, 256;"
    yield exchange("barrier.arrive", f"{wait}\n@%p bra DONE;\nbarrier.sync 1, 256;", 128)


def _matrix_moves() -> Iterator[Form]:
    name = "movmatrix.sync.aligned.m8n8.trans.b16"
    yield Form(name, f"{name} %d0, %a0;", ("b32",), ("b32:random",))
    slots, ins = ".shared .align 16 .b8 slots[4096];", ("b32:random",) * 4
    start = ".reg .b32 %slot;\nmov.u32 %slot, slots;\nmad.lo.u32 %slot, %i, 16, %slot;\n"
    for count, trans in product((1, 2, 4), ("", "trans")):
        load, store = spell(
            ("ldmatrix", "stmatrix"), "sync.aligned.m8n8", f"x{count}", trans, "shared.b16"
        )
        body = f"{start}st.shared.v4.b32 [%slot], {{{registers('a', 4)}}};\nbar.warp.sync -1;\n"
        body += f"{load} {{{registers('d', count)}}}, [%slot];"
        yield Form(load, body, ("b32",) * count, ins, declarations=slots, stream=0)
        body = f"{start}st.shared.v4.b32 [%slot], {{0, 0, 0, 0}};\nbar.warp.sync -1;\n"
        body += f"{store} [%slot], {{{registers('a', count)}}};\nbar.warp.sync -1;\n"
        body += f"ld.shared.v4.b32 {{{registers('d', 4)}}}, [%slot];"
        yield Form(store, body, ("b32",) * 4, ins, declarations=slots, stream=0)


def forms() -> Iterator[Form]:
    for group in (_shuffles, _reductions, _elections, _barriers, _matrix_moves):
        yield from group()
