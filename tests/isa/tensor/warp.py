"""`mma`, dense and sparse, `ldmatrix` by generic address, and `fma.oob`."""

import struct
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import product

from driver import Launch
from prng import Rng

from .case import Case, Kernel
from .values import FORMATS, matrix, metadata, mixes

LAYOUTS = ("row.col", "row.row", "col.col", "col.row")
ROUNDINGS = ("", ".rn", ".rz", ".rm", ".rp")
SATURATIONS = ("", ".satfinite")


def pairs(*types: str) -> list[tuple[str, str]]:
    return list(product(types, types))


@dataclass(frozen=True)
class Product:
    """An instruction whose matrices are all in registers."""

    instruction: str
    types: tuple[str, str, str, str]  # Of D, A, B and C.
    elements: tuple[int, int, int]  # How many a warp holds of A, of B and of C.
    selector: int | None = None  # Of a sparse product.
    mix_count: int | None = None  # All of them, unless it is given.

    def case(self) -> Case:
        suffix = "" if self.selector is None else f"/{self.selector}"
        return Case(self.instruction.replace(".sync.aligned", "") + suffix, self.build)

    def build(self, rng: Rng) -> Launch:
        d, *sources = self.types
        bits = max(32, FORMATS[d].bits)
        sizes = [FORMATS[ty].bits * count // 8 for ty, count in zip(sources, self.elements)]
        results = FORMATS[d].bits * self.elements[2] // (32 * bits)
        kernel = Kernel()
        operands = [kernel.declare("d", results, bits)]
        operands += [
            kernel.read(name, size // (4 * bits), bits) for name, size in zip("abc", sizes)
        ]
        if self.selector is not None:
            operands += [kernel.read("e", 1).strip("{}"), str(self.selector)]
        kernel.lines.append(f"{self.instruction} {', '.join(operands)};")
        kernel.write("d", results, bits)

        records = []
        for mix in mixes(*sources)[: self.mix_count]:
            fields = [matrix(rng, *field) for field in zip(sources, mix, sizes)]
            if self.selector is not None:
                fields.append(metadata(rng, sources[0], "ordered" in self.instruction, 128))
            records.append(b"".join(fields))
        return kernel.launch(records)


def _dense(m: int, k: int, a: str, b: str, c: str, suffix: str = "") -> Product:
    instruction = f"mma.sync.aligned.m{m}n8k{k}.row.col.{c}.{a}.{b}.{c}{suffix}"
    return Product(instruction, (c, a, b, c), (m * k, 8 * k, 8 * m))


def _dense_products() -> Iterator[Product]:
    for layout, (d, c) in product(LAYOUTS, (("f16", "f16"), ("f32", "f16"), ("f32", "f32"))):
        instruction = f"mma.sync.aligned.m8n8k4.{layout}.{d}.f16.f16.{c}"
        mix_count = None if layout == "row.col" else 3
        yield Product(instruction, (d, "f16", "f16", c), (128, 128, 256), mix_count=mix_count)
    for k, (a, c) in product((8, 16), (("f16", "f16"), ("f16", "f32"), ("bf16", "f32"))):
        yield _dense(16, k, a, a, c)
    for k in (4, 8):
        yield _dense(16, k, "tf32", "tf32", "f32")
    for k, (a, b), c in product((16, 32), pairs("e4m3", "e5m2"), ("f16", "f32")):
        yield _dense(16, k, a, b, c)
    for rounding in ROUNDINGS:
        yield _dense(8, 4, "f64", "f64", "f64", rounding)
    for k, rounding in ((4, ""), (4, ".rp"), (8, ""), (8, ".rz"), (16, ""), (16, ".rm")):
        yield _dense(16, k, "f64", "f64", "f64", rounding)
    for m, row_bits in ((8, 128), (16, 128), (16, 256)):
        for (a, b), suffix in product(pairs("s8", "u8") + pairs("s4", "u4"), SATURATIONS):
            yield _dense(m, row_bits // FORMATS[a].bits, a, b, "s32", suffix)
        for suffix in (".and.popc", ".xor.popc"):
            yield _dense(m, row_bits, "b1", "b1", "s32", suffix)


def _sparse_products() -> Iterator[Product]:
    floats = [("f16", "f16", "f16"), *((a, a, "f32") for a in ("f16", "bf16", "tf32"))]
    floats += [(a, b, "f32") for a, b in pairs("e4m3", "e5m2")]
    integers = [(a, b, "s32") for a, b in pairs("s8", "u8") + pairs("s4", "u4")]
    variants = ("sp", "sp::ordered_metadata")
    for (a, b, c), row_bits, variant in product(floats + integers, (256, 512), variants):
        k = row_bits // FORMATS[a].bits
        if a.startswith("e") and k != 64:
            continue
        selectors = (1024 if FORMATS[a].bits > 8 else 512) // row_bits
        for selector, suffix in product(range(selectors), SATURATIONS if c == "s32" else ("",)):
            instruction = f"mma.{variant}.sync.aligned.m16n8k{k}.row.col.{c}.{a}.{b}.{c}{suffix}"
            mix_count = 2 if selector else None
            yield Product(instruction, (c, a, b, c), (8 * k, 8 * k, 128), selector, mix_count)


def _generic_load(instruction: str, count: int, rng: Rng) -> Launch:
    """The lanes that name no row hold an address outside shared memory."""
    kernel = Kernel()
    kernel.read_shared(1024)
    kernel.read("row", 1)
    kernel.lines += [
        "add.u32 place, image, row0;",
        "cvt.u64.u32 at, place;",
        "cvta.shared.u64 at, at;",
        f"{instruction} {kernel.declare('d', count)}, [at+16];",
    ]
    kernel.write("d", count)
    rows = [16 * rng.below(63) if lane < 8 * count else 1 << 20 for lane in range(32)]
    return kernel.launch([rng.data(1024) + struct.pack("<32I", *rows)])


def _out_of_bounds(instruction: str, position: int, _: Rng) -> Launch:
    """Tries all 65,536 values of one operand. The others are infinite."""
    operands = ["x1"] * 3
    operands[position] = "x0"
    kernel = Kernel(256)
    kernel.declare("x", 2)
    kernel.lines += [
        "mad.lo.u32 x0, block, 256, thread;",
        "mad.lo.u32 x0, x0, 0x20002, 0x10000;",
        f"mov.b32 x1, {'0x7f807f80' if 'bf16' in instruction else '0x7c007c00'};",
        f"{instruction} x0, {', '.join(operands)};",
    ]
    kernel.write("x", 1)
    return kernel.launch([b""] * 128)


def cases() -> Iterator[Case]:
    yield from (each.case() for each in (*_dense_products(), *_sparse_products()))
    for count, suffix in product((1, 2, 4), ("", ".trans")):
        instruction = f"ldmatrix.sync.aligned.m8n8.x{count}{suffix}.b16"
        yield Case(instruction, partial(_generic_load, instruction, count))
    for suffix, position in product(("f16x2", "bf16x2", "relu.f16x2"), range(3)):
        instruction = f"fma.rn.oob.{suffix}"
        yield Case(f"{instruction}/{position}", partial(_out_of_bounds, instruction, position))
