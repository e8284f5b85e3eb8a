"""Triton kernels (add, softmax, matmul) checked against PyTorch on the CPU.

PyTorch only allocates and copies here, so every kernel that runs is Triton's.
"""

import torch
import triton
import triton.language as tl
from cases import run_cases


@triton.jit
def add_kernel(x, y, out, count, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    inside = i < count
    tl.store(out + i, tl.load(x + i, mask=inside) + tl.load(y + i, mask=inside), mask=inside)


@triton.jit
def softmax_kernel(x, out, width, BLOCK: tl.constexpr):
    col = tl.arange(0, BLOCK)
    at = tl.program_id(0) * width + col
    row = tl.load(x + at, mask=col < width, other=float("-inf"))
    weights = tl.exp(row - tl.max(row, 0))
    tl.store(out + at, weights / tl.sum(weights, 0), mask=col < width)


@triton.jit
def matmul_kernel(a, b, c, n, k, TILE: tl.constexpr):
    rows = tl.program_id(0) * TILE + tl.arange(0, TILE)[:, None]
    cols = tl.program_id(1) * TILE + tl.arange(0, TILE)[None, :]
    total = tl.zeros((TILE, TILE), tl.float32)
    for base in range(0, k, TILE):
        inner = base + tl.arange(0, TILE)
        left = tl.load(a + rows * k + inner[None, :])
        right = tl.load(b + inner[:, None] * n + cols)
        total += tl.dot(left, right, input_precision="ieee")
    tl.store(c + rows * n + cols, total)


def random(*shape, seed=0):
    return torch.randn(shape, generator=torch.Generator().manual_seed(seed))


def poisoned(*shape):
    return torch.full(shape, float("nan")).cuda()


def add():
    x, y, out = random(1000), random(1000, seed=1), poisoned(1000)
    add_kernel[(4,)](x.cuda(), y.cuda(), out, 1000, BLOCK=256)
    torch.testing.assert_close(out.cpu(), x + y, rtol=0, atol=0)


def softmax():
    x, out = random(9, 200), poisoned(9, 200)
    softmax_kernel[(9,)](x.cuda(), out, 200, BLOCK=256)
    torch.testing.assert_close(out.cpu(), x.softmax(1), rtol=1e-5, atol=1e-7)


def matmul(dtype):
    a, b, c = random(64, 128).to(dtype), random(128, 96, seed=1).to(dtype), poisoned(64, 96)
    matmul_kernel[(2, 3)](a.cuda(), b.cuda(), c, 96, 128, TILE=32)
    torch.testing.assert_close(c.cpu(), a.float() @ b.float(), rtol=1e-4, atol=1e-4)


CASES = {
    "add": add,
    "softmax": softmax,
    "matmul_f32": lambda: matmul(torch.float32),
    "matmul_f16": lambda: matmul(torch.float16),  # tensor-core instructions
}


if __name__ == "__main__":
    run_cases(CASES)
