"""`wmma`. Loads, products and stores run apart, so the layout of every fragment is checked too."""

from collections.abc import Iterator
from functools import partial
from itertools import product

from driver import Launch
from prng import Rng

from .case import Case, Kernel
from .values import FORMATS
from .warp import LAYOUTS, ROUNDINGS, SATURATIONS, Product

Shape = tuple[int, int, int]

# The types of the factors and of the accumulators that each shape takes.
DEEP = (("f16", "bf16", "s8", "u8"), ("f16", "f32", "s32"))
SHAPES = {
    (16, 16, 16): DEEP,
    (32, 8, 16): DEEP,
    (8, 32, 16): DEEP,
    (16, 16, 8): (("tf32",), ("f32",)),
    (8, 8, 4): (("f64",), ("f64",)),
    (8, 8, 32): (("s4", "u4"), ("s32",)),
    (8, 8, 128): (("b1",), ("s32",)),
}


def _name(shape: Shape) -> str:
    return "m{}n{}k{}".format(*shape)


def _size(shape: Shape, role: str) -> tuple[int, int]:
    m, n, k = shape
    return {"a": (m, k), "b": (k, n)}.get(role, (m, n))


def _elements(shape: Shape, role: str, ty: str) -> int:
    """A factor of `.f16` is repeated to fill eight registers."""
    rows, columns = _size(shape, role)
    return 512 if ty == "f16" and role in "ab" else rows * columns


def _transfer(shape: Shape, role: str, ty: str, layout: str, padding: int, rng: Rng) -> Launch:
    width = FORMATS[ty].bits
    bits = max(32, width)
    count = _elements(shape, role, ty) * width // (32 * bits)
    lines, length = _size(shape, role)[:: 1 if layout == "row" else -1]
    stride = length + 8 * padding // width
    suffix = f"{role}.sync.aligned.{layout}.{_name(shape)}.global.{ty}"
    operand = f", {stride}" if padding else ""
    kernel = Kernel()
    if role == "d":
        kernel.lines.append(f"wmma.store.{suffix} [out], {kernel.read('d', count, bits)}{operand};")
        kernel.output_size = lines * stride * width // 8
    else:
        kernel.lines.append(
            f"wmma.load.{suffix} {kernel.declare('d', count, bits)}, [in]{operand};"
        )
        kernel.input_size = lines * stride * width // 8
        kernel.write("d", count, bits)
    return kernel.launch([rng.data(kernel.input_size)])


def _transfers(shape: Shape) -> Iterator[Case]:
    factors, accumulators = SHAPES[shape]
    matrices = [*product("ab", factors), *product("cd", accumulators)]
    for (role, ty), layout, padding in product(matrices, ("row", "col"), (0, 32)):
        if FORMATS[ty].bits >= 8 or (role, layout) in (("a", "row"), ("b", "col")):
            verb = "store" if role == "d" else "load"
            name = f"wmma.{verb}.{role}.{layout}.{_name(shape)}.{ty}/{padding}"
            yield Case(name, partial(_transfer, shape, role, ty, layout, padding))


def _variants(factor: str) -> list[tuple[str, str, str]]:
    """The types of D and C, and the modifiers that follow the shape."""
    if factor == "f16":
        return [(d, c, f".{d}.{c}") for d, c in product(("f16", "f32"), repeat=2)]
    if factor == "f64":
        return [("f64", "f64", rounding + ".f64" * 4) for rounding in ROUNDINGS]
    if FORMATS[factor].exponent_bits:
        return [("f32", "f32", f".f32.{factor}.{factor}.f32")]
    suffixes = (".and.popc", ".xor.popc") if factor == "b1" else SATURATIONS
    return [("s32", "s32", f".s32.{factor}.{factor}.s32{suffix}") for suffix in suffixes]


def _products(shape: Shape) -> Iterator[Case]:
    for factor, layout in product(SHAPES[shape][0], LAYOUTS):
        if FORMATS[factor].bits < 8 and layout != "row.col":
            continue
        for d, c, suffix in _variants(factor):
            instruction = f"wmma.mma.sync.aligned.{layout}.{_name(shape)}{suffix}"
            a, b = (_elements(shape, role, factor) for role in "ab")
            types, elements = (d, factor, factor, c), (a, b, shape[0] * shape[1])
            mix_count = None if layout == "row.col" else 2
            yield Product(instruction, types, elements, mix_count=mix_count).case()


def cases() -> Iterator[Case]:
    for shape in SHAPES:
        yield from _transfers(shape)
        yield from _products(shape)
