"""CuPy operations and user kernels checked against NumPy."""

import cupy as cp
import numpy as np
from cases import run_cases

rng = np.random.default_rng(0)
A = rng.standard_normal((33, 47)).astype(np.float32)
B = rng.standard_normal((33, 47)).astype(np.float32)
INTS = rng.integers(0, 40, 3000)

REVERSE_BLOCKS = r"""
extern "C" __global__ void reverse_blocks(const long long *in, long long *out) {
    __shared__ long long tile[100];
    int i = blockIdx.x * 100 + threadIdx.x;
    tile[threadIdx.x] = in[i];
    __syncthreads();
    out[i] = tile[99 - threadIdx.x];
}
"""


def expect(got, want, tolerance=0):
    assert isinstance(got, cp.ndarray), "the result is not on the GPU"
    assert got.shape == np.shape(want), f"shape {got.shape}, expected {np.shape(want)}"
    np.testing.assert_allclose(got.get(), want, rtol=tolerance, atol=tolerance)


def both(function, *inputs, tolerance=0):
    """A case that evaluates function(xp, *inputs) with xp = cupy and with xp = numpy."""
    return lambda: expect(function(cp, *map(cp.asarray, inputs)), function(np, *inputs), tolerance)


def elementwise_kernel():
    kernel = cp.ElementwiseKernel(
        "float32 x, float32 y", "float32 z", "z = (x - y) * (x - y)", "squared_gap"
    )
    expect(kernel(cp.asarray(A), cp.asarray(B)), (A - B) ** 2, 1e-6)


def reduction_kernel():
    kernel = cp.ReductionKernel("T x", "T y", "x * x", "a + b", "y = sqrt(a)", "0", "length")
    expect(kernel(cp.asarray(A), axis=1), np.linalg.norm(A, axis=1), 1e-5)


def raw_kernel():
    out = cp.empty(INTS.size, INTS.dtype)
    cp.RawKernel(REVERSE_BLOCKS, "reverse_blocks")((30,), (100,), (cp.asarray(INTS), out))
    expect(out, INTS.reshape(30, 100)[:, ::-1].ravel())


CASES = {
    "arithmetic": both(lambda xp, a, b: a * b + a[:1], A, B, tolerance=1e-6),
    "math": both(lambda xp, a: xp.exp(xp.sin(a)), A, tolerance=1e-5),
    "where": both(lambda xp, a, b: xp.where(a > b, a, b), A, B),
    "transpose_cast": both(lambda xp, a: xp.ascontiguousarray(a.T).astype(xp.float16), A),
    "sum_axis": both(lambda xp, a: a.sum(axis=0), A, tolerance=1e-5),
    "fancy_index": both(lambda xp, a, i: a[:, i[:20]], A, INTS),
    "elementwise_kernel": elementwise_kernel,
    "reduction_kernel": reduction_kernel,
    "raw_kernel": raw_kernel,
    # The next three use CUB and Thrust kernels that are compiled into the wheel.
    "sum_all": both(lambda xp, i: i.sum(), INTS),
    "cumsum": both(lambda xp, i: xp.cumsum(i), INTS),
    "sort": both(lambda xp, i: xp.sort(i), INTS),
    # This one uses cuBLAS.
    "matmul": both(lambda xp, a, b: a @ b.T, A, B, tolerance=1e-4),
}


if __name__ == "__main__":
    run_cases(CASES)
