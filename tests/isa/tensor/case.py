"""A case is a kernel whose blocks each run one instruction on operands of their own."""

from collections.abc import Callable
from dataclasses import dataclass

from driver import Launch
from prng import Rng

HEADER = ".version 9.0\n.target sm_90a\n.address_size 64\n"


class Kernel:
    """Builds the text. Each block reads one record of the input and writes one of the output.

    A record is a list of fields. A register's field has a value for each thread in turn.
    """

    def __init__(self, threads: int = 32) -> None:
        self.threads = threads
        self.lines: list[str] = []
        self.input_size = 0
        self.output_size = 0

    def declare(self, name: str, count: int, bits: int = 32) -> str:
        self.lines.append(f".reg .b{bits} {name}<{count}>;")
        return "{" + ", ".join(f"{name}{index}" for index in range(count)) + "}"

    def read(self, name: str, count: int, bits: int = 32) -> str:
        vector = self.declare(name, count, bits)
        self.lines.append(f"mad.wide.u32 at, thread, {bits // 8}, in;")
        for index in range(count):
            self.lines.append(f"ld.global.b{bits} {name}{index}, [at+{self.input_size}];")
            self.input_size += self.threads * bits // 8
        return vector

    def write(self, name: str, count: int, bits: int = 32) -> None:
        self.lines.append(f"mad.wide.u32 at, thread, {bits // 8}, out;")
        for index in range(count):
            self.lines.append(f"st.global.b{bits} [at+{self.output_size}], {name}{index};")
            self.output_size += self.threads * bits // 8

    def read_shared(self, size: int) -> None:
        """Copies a field to shared memory, at the 1024-aligned address `image`."""
        self.lines += f"""\
            .shared .align 16 .b8 room[{size + 1024}];
            .reg .b32 image, offset, place, word<4>;
            .reg .pred more;
            mov.u32 image, room;
            add.u32 image, image, 1023;
            and.b32 image, image, -1024;
            shl.b32 offset, thread, 4;
            COPY:
            mad.wide.u32 at, offset, 1, in;
            ld.global.v4.b32 {{word0, word1, word2, word3}}, [at+{self.input_size}];
            add.u32 place, image, offset;
            st.shared.v4.b32 [place], {{word0, word1, word2, word3}};
            add.u32 offset, offset, {16 * self.threads};
            setp.lt.u32 more, offset, {size};
            @more bra COPY;
            fence.proxy.async;
            bar.sync 0;""".splitlines()
        self.input_size += size

    def launch(self, records: list[bytes]) -> Launch:
        assert all(len(record) == self.input_size for record in records)
        body = "".join(f"    {line.strip()}\n" for line in self.lines)
        ptx = f"""{HEADER}.entry k(.param .u64 input, .param .u64 output, .param .u64 work) {{
    .reg .b64 in, out, at;
    .reg .b32 thread, block;
    mov.u32 thread, %tid.x;
    mov.u32 block, %ctaid.x;
    ld.param.u64 in, [input];
    ld.param.u64 out, [output];
    mad.wide.u32 in, block, {self.input_size}, in;
    mad.wide.u32 out, block, {self.output_size}, out;
{body}    ret;
}}
"""
        grid, block = (len(records), 1, 1), (self.threads, 1, 1)
        return Launch(ptx, grid, block, b"".join(records), len(records) * self.output_size)


@dataclass(frozen=True)
class Case:
    name: str
    build: Callable[[Rng], Launch]

    def launch(self, seed: int) -> Launch:
        return self.build(Rng(seed, self.name))
