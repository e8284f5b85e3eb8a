"""Write the PTX that Triton makes of our kernels, one module each, to the folder given."""

import sys
from pathlib import Path

import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource


@triton.jit
def scale_add(x, y, n):
    i = tl.program_id(0) * 128 + tl.arange(0, 128)
    tl.store(y + i, 2.0 * tl.load(x + i, mask=i < n) + tl.load(y + i, mask=i < n), mask=i < n)


@triton.jit
def softmax(x, y, n):
    i = tl.program_id(0) * 128 + tl.arange(0, 128)
    value = tl.load(x + i, mask=i < n, other=-float("inf"))
    weight = tl.exp(value - tl.max(value))
    tl.store(y + i, weight / tl.sum(weight), mask=i < n)


@triton.jit
def histogram(x, y, n):
    i = tl.program_id(0) * 128 + tl.arange(0, 128)
    tl.atomic_add(y + tl.load(x + i, mask=i < n).to(tl.int32) % 7, 1.0, mask=i < n)


@triton.jit
def collatz(x, y, n):
    i = tl.program_id(0) * 128 + tl.arange(0, 128)
    value = tl.load(x + i, mask=i < n, other=0).to(tl.int64) * 1000003 + 1
    steps = tl.zeros((128,), tl.int32)
    while tl.max(value) != 1:
        steps += (value != 1).to(tl.int32)
        value = tl.where(value == 1, 1, tl.where(value % 2 == 1, 3 * value + 1, value // 2))
    tl.store(y + i, steps.to(tl.float32), mask=i < n)


@triton.jit
def matmul(x, y, n):
    if tl.program_id(0) == 0:
        i = tl.arange(0, 64)[:, None] * 64 + tl.arange(0, 64)[None, :]
        matrix = tl.load(x + i).to(tl.float16)
        tl.store(y + i, tl.dot(matrix, matrix), mask=i < n)


for kernel in [scale_add, softmax, histogram, collatz, matmul]:
    aligned = {(index,): [["tt.divisibility", 16]] for index in range(2)}
    source = ASTSource(kernel, {"x": "*fp32", "y": "*fp32", "n": "i32"}, attrs=aligned)
    compiled = triton.compile(source, target=GPUTarget("cuda", 90, 32))
    Path(sys.argv[1], f"{kernel.__name__}.ptx").write_text(compiled.asm["ptx"])
