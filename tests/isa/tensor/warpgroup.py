"""`wgmma`, dense and sparse: its rounding, and how descriptors find a matrix in shared memory."""

import struct
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import product

from driver import Launch
from prng import Rng

from .case import Case, Kernel
from .values import EXACT, FORMATS, Mix, matrix, metadata, mixes
from .warp import SATURATIONS, pairs

THREADS = 128
SWIZZLES = {16: 0, 128: 1, 64: 2, 32: 3}  # The bytes in a row, and the descriptor's code for that.
SMALL_ROOM, LARGE_ROOM = 2048, 16384  # The shared memory that each factor may spread over.
PLAIN_DESCRIPTOR = 128 // 16 << 16 | 256 // 16 << 32  # No swizzle, and no gaps.


@dataclass(frozen=True)
class Wgmma:
    d: str
    a: str
    b: str
    n: int = 8
    suffix: str = ""
    selector: int | None = None  # Of a sparse product.
    a_in_registers: bool = False
    scales: tuple[int, int] = (1, 1)
    transposes: tuple[int, int] = (0, 0)
    # Empty for plain descriptors and every mix of operands. Otherwise operands are exact, and
    # descriptors are random: "aligned" to their swizzle, with a "base" offset, or "unaligned".
    placement: str = ""

    @property
    def instruction(self) -> str:
        sparse, row_bits = ("", 256) if self.selector is None else (".sp", 512)
        shape = f"m64n{self.n}k{row_bits // FORMATS[self.a].bits}"
        types = f"{self.d}.{self.a}.{self.b}"
        return f"wgmma.mma_async{sparse}.sync.aligned.{shape}.{types}{self.suffix}"

    @property
    def immediates(self) -> list[int]:
        form = FORMATS[self.a]
        scales = self.scales if form.exponent_bits else ()
        transposes = self.transposes[self.a_in_registers :] if form.bits == 16 else ()
        return [*scales, *transposes]

    def case(self) -> Case:
        details = [
            self.instruction.replace(".mma_async", "").replace(".sync.aligned", ""),
            "registers" if self.a_in_registers else "shared",
            "" if self.selector is None else str(self.selector),
            ",".join(map(str, self.immediates)),
            self.placement,
        ]
        return Case("/".join(filter(None, details)), self.build)

    def build(self, rng: Rng) -> Launch:
        room = LARGE_ROOM if self.placement else SMALL_ROOM
        count = self.n * FORMATS[self.d].bits // 64
        kernel = Kernel(THREADS)
        kernel.read_shared(2 * room)
        a, d = kernel.read("a", 4), kernel.read("d", count)
        kernel.read("descriptor", 2, 64)
        kernel.read("e", 2)
        operands = [d, a if self.a_in_registers else "descriptor0", "descriptor1"]
        operands += [] if self.selector is None else ["e0", str(self.selector)]
        operands += ["keep", *map(str, self.immediates)]
        kernel.lines += [
            ".reg .pred keep;",
            "setp.ne.u32 keep, e1, 0;",
            "shr.u32 place, image, 4;",
            "mad.wide.u32 descriptor0, place, 1, descriptor0;",
            "mad.wide.u32 descriptor1, place, 1, descriptor1;",
            "wgmma.fence.sync.aligned;",
            f"{self.instruction} {', '.join(operands)};",
            "wgmma.commit_group.sync.aligned;",
            "wgmma.wait_group.sync.aligned 0;",
        ]
        kernel.write("d", count)

        if self.placement:
            swizzles = SWIZZLES if count <= 32 else (16, 128)  # More would not fit the buffers.
            trials = [(EXACT, swizzle, swizzle != 64) for swizzle in swizzles]
        else:
            all_mixes = mixes(self.a, self.b, self.d)
            trials = [*((mix, 16, True) for mix in all_mixes), (all_mixes[-1], 16, False)]
        return kernel.launch([self._record(rng, room, count, *trial) for trial in trials])

    def _record(self, rng: Rng, room: int, count: int, mix: Mix, swizzle: int, keep: bool) -> bytes:
        descriptors = (
            self._descriptor(rng, swizzle, 64),
            self._descriptor(rng, swizzle, self.n) + room // 16,
        )
        fields = [
            matrix(rng, self.a, mix[0], room),
            matrix(rng, self.b, mix[1], room),
            matrix(rng, self.a, mix[0], 16 * THREADS),
            matrix(rng, self.d, mix[2], 4 * count * THREADS),
            *(struct.pack("<Q", descriptor) * THREADS for descriptor in descriptors),
            metadata(rng, self.a, True, 4 * THREADS),
            struct.pack("<I", keep) * THREADS,
        ]
        return b"".join(fields)

    def _descriptor(self, rng: Rng, swizzle: int, rows: int) -> int:
        """The parts of a matrix may overlap, since they are only read."""
        if not self.placement:
            return PLAIN_DESCRIPTOR
        unit = 16 if self.placement == "unaligned" else 8 * swizzle
        limit = (LARGE_ROOM - 4096) // (rows // 8 + 3)
        leading, stride = (unit * rng.between(1, limit // unit) for _ in range(2))
        start = unit * rng.below(2048 // unit)
        base = rng.between(1, 7) if self.placement == "base" else 0
        fields = (start // 16, leading // 16 << 16, stride // 16 << 32, base << 49)
        return sum(fields) | SWIZZLES[swizzle] << 62


def _roundings() -> Iterator[Wgmma]:
    for selector in (None, 0):
        yield Wgmma("f16", "f16", "f16", selector=selector)
        for ty in ("f16", "bf16", "tf32"):
            yield Wgmma("f32", ty, ty, selector=selector)
        for d, (a, b) in product(("f16", "f32"), pairs("e4m3", "e5m2")):
            if selector is None or a != b:
                yield Wgmma(d, a, b, selector=selector, a_in_registers=a == "e5m2")
        for (a, b), suffix in product(pairs("s8", "u8"), SATURATIONS):
            yield Wgmma("s32", a, b, suffix=suffix, selector=selector, a_in_registers=a == b)
    for a_in_registers in (False, True):
        yield Wgmma("s32", "b1", "b1", suffix=".and.popc", a_in_registers=a_in_registers)
    yield Wgmma("f32", "bf16", "bf16", scales=(-1, 1), a_in_registers=True)


def _placements() -> Iterator[Wgmma]:
    half = Wgmma("f16", "f16", "f16", n=16)
    others = [
        Wgmma("f32", "tf32", "tf32", 16, scales=(1, -1)),
        Wgmma("f16", "e4m3", "e5m2", 24, scales=(-1, 1)),
        Wgmma("s32", "s8", "u8", 16),
    ]
    for placement, selector in product(("aligned", "base", "unaligned"), (None, 0)):
        for case in (half, replace(half, n=72, transposes=(1, 1)), *others):
            yield replace(case, placement=placement, selector=selector)
    for selector, a_in_registers in product((None, 1), (False, True)):
        common = replace(
            half, selector=selector, a_in_registers=a_in_registers, placement="aligned"
        )
        yield replace(common, d="f32", a="bf16", b="bf16", transposes=(0, 1), scales=(-1, -1))
        yield replace(common, transposes=(1, 0), scales=(1, -1))
        yield replace(common, d="f32", a="tf32", b="tf32")
    yield replace(half, n=256, transposes=(0, 1), placement="unaligned")
    yield replace(half, n=136, d="f32", placement="unaligned")


def _handover(rng: Rng) -> Launch:
    """Two warpgroups. After the wait, the first warp of each destroys what all four have read."""
    kernel = Kernel(2 * THREADS)
    kernel.read_shared(2 * SMALL_ROOM)
    kernel.lines += f"""\
        .reg .b64 descriptor;
        .reg .pred first;
        shr.u32 place, thread, 7;
        mad.lo.u32 image, place, {SMALL_ROOM}, image;
        shr.u32 place, image, 4;
        mad.wide.u32 descriptor, place, 1, {PLAIN_DESCRIPTOR};""".splitlines()
    d = kernel.read("d", 4)
    kernel.lines += f"""\
        wgmma.fence.sync.aligned;
        wgmma.mma_async.sync.aligned.m64n8k32.s32.s8.s8 {d}, descriptor, descriptor, 1;
        wgmma.commit_group.sync.aligned;
        wgmma.wait_group.sync.aligned 0;
        and.b32 place, thread, {THREADS - 1};
        setp.lt.u32 first, place, 32;
        mad.lo.u32 place, place, 8, image;
        @first st.volatile.shared.b64 [place], 0;""".splitlines()
    kernel.write("d", 4)
    return kernel.launch([rng.data(kernel.input_size)])


def cases() -> Iterator[Case]:
    yield from (each.case() for each in (*_roundings(), *_placements()))
    yield Case("wgmma.wait_group/handover", _handover)
