"""What a form is, and the kernel that surrounds it."""

import struct
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import product
from typing import Any

from driver import PTX_HEADER, Launch
from prng import Rng

from .datatypes import type_of
from .inputs import LANES, Row, mixed_rows

STREAMS = 4  # Forms with the same operands share this many sets of inputs.
PACKING = {1: "B", 2: "H", 4: "I", 8: "Q"}

RowMaker = Callable[[Rng, tuple[str, ...]], list[Row]]
Unspecified = Callable[[list[Row], int, int], bool]  # (rows, lane, output index)
ErrorBound = Callable[[list[float], float, float], float | None]  # (operands, result, ulp)


@dataclass(frozen=True)
class Form:
    """The body reads %a0, %a1... and writes %d0, %d1...; %i is the lane's index, 0 to 255.

    Operands are loaded from memory and results stored at once, which leaves a compiler nothing
    to fold or contract.
    """

    name: str
    body: str
    outs: tuple[str, ...]
    ins: tuple[str, ...]
    exact_nan: bool = False  # The manual fixes the bits of a NaN result.
    error: ErrorBound | None = None  # The absolute error allowed, or None where none is promised.
    function: Callable[..., float] | None = None  # What an approximation approximates.
    unspecified: Unspecified | None = None
    documented: Callable[..., int] | None = None  # The manual's result, if the H100's can differ.
    declarations: str = ""
    struct_param: bytes = b""
    dynamic_shared: int = 0
    uniform: bool = False  # One block for each row, so that all threads have the same operands.
    make_rows: RowMaker = mixed_rows
    stream: int | None = None

    def rows(self, seed: int) -> list[Row]:
        return self._inputs(seed)[0]

    def launch(self, seed: int) -> Launch:
        blocks, threads = (LANES, 32) if self.uniform else (1, LANES)
        size = LANES * sum(type_of(out).size for out in self.outs)
        params = (self.struct_param,) if self.struct_param else ()
        data = self._inputs(seed)[1]
        return Launch(
            self._ptx(), (blocks, 1, 1), (threads, 1, 1), data, size, params, self.dynamic_shared
        )

    def results(self, output: bytes) -> list[tuple[int, ...]]:
        """The output buffer as one column of lanes for each result."""
        return [
            struct.unpack_from(f"<{LANES}{PACKING[size]}", output, offset)
            for size, offset in _layout(self.outs)
        ]

    def _inputs(self, seed: int) -> tuple[list[Row], bytes]:
        stream = _stream(self.name) if self.stream is None else self.stream
        return _inputs(seed, stream, self.ins, self.make_rows)

    def _ptx(self) -> str:
        lines = [".reg .b64 %in, %out, %work, %at;", ".reg .b32 %i, %flag;"]
        for prefix, operands in (("a", self.ins), ("d", self.outs)):
            lines += [f".reg .{type_of(o).register} %{prefix}{n};" for n, o in enumerate(operands)]
        for buffer in ("in", "out", "work") if "%work" in self.body else ("in", "out"):
            lines += [
                f"ld.param.u64 %{buffer}, [p_{buffer}];",
                f"cvta.to.global.u64 %{buffer}, %{buffer};",
            ]
        lines.append(f"mov.u32 %i, {'%ctaid.x' if self.uniform else '%tid.x'};")
        for n, (size, offset) in enumerate(_layout(self.ins)):
            lines.append(f"mad.wide.u32 %at, %i, {size}, %in;")
            if self.ins[n] == "pred":
                lines += [f"ld.global.u8 %flag, [%at+{offset}];", f"setp.ne.u32 %a{n}, %flag, 0;"]
            else:
                lines.append(f"ld.global.{type_of(self.ins[n]).register} %a{n}, [%at+{offset}];")
        lines += ["", *self.body.splitlines(), ""]
        if self.uniform:
            lines += [".reg .pred %idle;", "mov.u32 %flag, %tid.x;", "xor.b32 %flag, %flag, %i;"]
            lines += ["and.b32 %flag, %flag, 31;", "setp.ne.u32 %idle, %flag, 0;", "@%idle ret;"]
        for n, (size, offset) in enumerate(_layout(self.outs)):
            lines.append(f"mad.wide.u32 %at, %i, {size}, %out;")
            if self.outs[n] == "pred":
                lines += [f"selp.u32 %flag, 1, 0, %d{n};", f"st.global.u8 [%at+{offset}], %flag;"]
            else:
                lines.append(f"st.global.{type_of(self.outs[n]).register} [%at+{offset}], %d{n};")
        params = ".param .u64 p_in, .param .u64 p_out, .param .u64 p_work"
        if self.struct_param:
            params += f", .param .align 16 .b8 p_struct[{len(self.struct_param)}]"
        text = "\n".join(f"  {line}".rstrip() for line in [*lines, "ret;"])
        return f"{PTX_HEADER}{self.declarations}\n.visible .entry k({params})\n{{\n{text}\n}}\n"


def _stream(name: str) -> int:
    return zlib.crc32(name.encode()) % STREAMS


def _layout(operands: Sequence[str]) -> Iterator[tuple[int, int]]:
    """The element size and the offset of each operand's column."""
    offset = 0
    for operand in operands:
        size = type_of(operand).size
        yield size, offset
        offset += size * LANES


@cache
def _inputs(
    seed: int, stream: int, ins: tuple[str, ...], make_rows: RowMaker
) -> tuple[list[Row], bytes]:
    rows = make_rows(Rng(seed, stream, *ins), ins)
    columns = zip(_layout(ins), zip(*rows))
    return rows, b"".join(
        struct.pack(f"<{LANES}{PACKING[size]}", *column) for (size, _), column in columns
    )


def op(name: str, out: str, *ins: str, **options: Any) -> Form:
    """The usual form: "name %d0, %a0, %a1...;"."""
    body = f"{name.partition('/')[0]} %d0, {registers('a', len(ins))};"
    return Form(name, body, (out,), ins, **options)


def registers(prefix: str, count: int, first: int = 0) -> str:
    return ", ".join(f"%{prefix}{n}" for n in range(first, first + count))


def spell(*parts: str | Iterable[str]) -> Iterator[str]:
    """Every dotted name made of one choice for each part. A choice of "" leaves the part out."""
    for words in product(*([part] if isinstance(part, str) else part for part in parts)):
        yield ".".join(word for word in words if word)


def maybe(*modifiers: str) -> tuple[str, ...]:
    return ("", *modifiers)


def with_uniform(forms: Iterable[Form]) -> Iterator[Form]:
    """Each form, then the same with uniform operands, for which a simulator may have other code."""
    for form in forms:
        yield form
        yield replace(form, name=f"{form.name}/uniform", uniform=True, stream=_stream(form.name))
