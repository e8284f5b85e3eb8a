"""Write the PTX that Numba makes of our kernels, one module each, to the folder given."""

import math
import re
import sys
from pathlib import Path

from numba import cuda, float32, int32, int64, types


def scale_add(x, y, n):
    i = cuda.grid(1)
    if i < n:
        y[i] = 2 * x[i] + y[i]


def softmax(x, y, n):
    tops = cuda.shared.array(4, float32)
    total = cuda.shared.array(1, float32)
    i, thread = cuda.grid(1), cuda.threadIdx.x
    top = value = x[i] if i < n else float32(-1e30)
    for shift in range(5):
        top = max(top, cuda.shfl_xor_sync(0xFFFFFFFF, top, 1 << shift))
    tops[thread // 32] = top
    if thread == 0:
        total[0] = 0
    cuda.syncthreads()
    weight = math.exp(value - max(tops[0], tops[1], tops[2], tops[3]))
    cuda.atomic.add(total, 0, weight)
    cuda.syncthreads()
    if i < n:
        y[i] = weight / total[0]


def histogram(x, y, n):
    if cuda.grid(1) == 0:
        counts = cuda.local.array(7, int32)
        counts[:] = 0
        for i in range(n):
            counts[int32(x[i]) % 7] += 1
        for index, count in enumerate(counts):
            y[index] += count


def collatz(x, y, n):
    i = cuda.grid(1)
    if i < n:
        value, steps = int64(x[i]) * 1000003 + 1, 0
        while value != 1:
            value = 3 * value + 1 if value % 2 else value // 2
            steps += 1
        y[i] = steps


def matmul(x, y, n):
    i = cuda.grid(1)
    if i < n:
        total = 0.0
        for k in range(64):
            total += x[i // 64 * 64 + k] * x[k * 64 + i % 64]
        y[i] = total


floats = types.CPointer(float32)
for kernel in [scale_add, softmax, histogram, collatz, matmul]:
    ptx, _ = cuda.compile_ptx(kernel, (floats, floats, int32), cc=(9, 0))
    mangled = re.search(r"\.entry (\w+)", ptx)[1]
    Path(sys.argv[1], f"{kernel.__name__}.ptx").write_text(ptx.replace(mangled, kernel.__name__))
