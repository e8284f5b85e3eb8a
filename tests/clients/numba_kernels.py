"""numba-cuda kernels checked against NumPy."""

import math
import warnings

import numpy as np
from cases import run_cases
from numba import cuda, float32

warnings.filterwarnings("ignore", message=".*Grid size.*")
TILE = 8


def random(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape).astype(np.float32)


@cuda.jit
def saxpy_kernel(a, x, y):
    for i in range(cuda.grid(1), x.size, cuda.gridsize(1)):
        y[i] += a * x[i]


@cuda.jit(device=True)
def wave(x):
    return math.sin(x) * math.exp(-abs(x)) + math.sqrt(abs(x))


@cuda.jit
def wave_kernel(x, out):
    i = cuda.grid(1)
    if i < x.size:
        out[i] = wave(x[i])


@cuda.jit
def matmul_kernel(a, b, c):
    tile_a = cuda.shared.array((TILE, TILE), float32)
    tile_b = cuda.shared.array((TILE, TILE), float32)
    col, row = cuda.grid(2)
    tx, ty = cuda.threadIdx.x, cuda.threadIdx.y
    total = float32(0)
    for base in range(0, a.shape[1], TILE):
        tile_a[ty, tx] = a[row, base + tx]
        tile_b[ty, tx] = b[base + ty, col]
        cuda.syncthreads()
        for k in range(TILE):
            total += tile_a[ty, k] * tile_b[k, tx]
        cuda.syncthreads()
    c[row, col] = total


@cuda.jit
def histogram_kernel(values, bins):
    i = cuda.grid(1)
    if i < values.size:
        cuda.atomic.add(bins, values[i], 1)


@cuda.jit
def warp_sum_kernel(values, sums):
    i = cuda.grid(1)
    total = values[i]
    for offset in (16, 8, 4, 2, 1):
        total += cuda.shfl_down_sync(0xFFFFFFFF, total, offset)
    if cuda.laneid == 0:
        sums[i // 32] = total


def saxpy():
    x, y = random(1000), random(1000, seed=1)
    stream = cuda.stream()
    device_y = cuda.to_device(y, stream)
    saxpy_kernel[3, 64, stream](np.float32(2.5), cuda.to_device(x, stream), device_y)
    got = device_y.copy_to_host(stream=stream)
    stream.synchronize()
    np.testing.assert_allclose(got, y + 2.5 * x, rtol=1e-6, atol=1e-6)


def device_function():
    x = random(300).astype(np.float64)
    out = cuda.device_array_like(x)
    wave_kernel[3, 128](cuda.to_device(x), out)
    np.testing.assert_allclose(
        out.copy_to_host(), np.sin(x) * np.exp(-abs(x)) + np.sqrt(abs(x)), rtol=1e-12
    )


def shared_matmul():
    a, b = random(16, 32), random(32, 24, seed=1)
    c = cuda.device_array((16, 24), np.float32)
    matmul_kernel[(3, 2), (TILE, TILE)](cuda.to_device(a), cuda.to_device(b), c)
    np.testing.assert_allclose(c.copy_to_host(), a @ b, rtol=1e-4, atol=1e-4)


def atomic_histogram():
    values = np.random.default_rng(0).integers(0, 16, 2000, dtype=np.int32)
    bins = cuda.to_device(np.zeros(16, np.int32))
    histogram_kernel[16, 128](cuda.to_device(values), bins)
    np.testing.assert_array_equal(bins.copy_to_host(), np.bincount(values, minlength=16))


def warp_shuffle():
    values = np.random.default_rng(0).integers(-99, 99, 256, dtype=np.int64)
    sums = cuda.device_array(8, np.int64)
    warp_sum_kernel[2, 128](cuda.to_device(values), sums)
    np.testing.assert_array_equal(sums.copy_to_host(), values.reshape(8, 32).sum(1))


CASES = {
    f.__name__: f for f in (saxpy, device_function, shared_matmul, atomic_histogram, warp_shuffle)
}


if __name__ == "__main__":
    run_cases(CASES)
