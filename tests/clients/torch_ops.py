"""Common PyTorch operators: each runs on the GPU and on the CPU, and the results must agree."""

from functools import partial

import torch
import torch.nn.functional as F
from cases import run_cases

torch.manual_seed(0)
A, B = torch.randn(33, 47), torch.randn(33, 47)
W, BIAS = torch.randn(19, 47), torch.randn(19)
LONG = torch.randn(70_001)
INTS = torch.randint(-50, 50, (33, 47))
ROWS = torch.randint(0, 33, (21,))
LABELS = torch.randint(0, 47, (33,))
IMAGE = torch.randn(2, 3, 10, 10)

# name: (function, inputs, tolerance). A tolerance of 0 asks for equal values.
CASES = {
    "fill_add": (lambda a: torch.ones(4, device=a.device) + 1, [A], 0),
    "arange": (lambda a: torch.arange(3, 300, 7, device=a.device), [A], 0),
    "add_broadcast": (lambda a, b: a + b[:1], [A, B], 0),
    "mul_div": (lambda a, b: a * b / (b.abs() + 1), [A, B], 1e-6),
    "transcendental": (
        lambda a: (a.exp(), a.sin(), a.tanh(), (a.abs() + 1).log(), a.abs().sqrt()),
        [A],
        1e-5,
    ),
    "activations": (lambda a: (F.relu(a), F.gelu(a), torch.sigmoid(a)), [A], 1e-5),
    "compare_where": (lambda a, b: torch.where(a > b, a, b), [A, B], 0),
    "integer": (lambda i: (i * 3 // 7, i % 5, (i << 2) ^ i), [INTS], 0),
    "casts": (lambda a: (a.half(), a.bfloat16(), a.double(), (a * 9).int()), [A], 0),
    "half_math": (lambda a, b: (a.half() * b.half(), a.bfloat16() + b.bfloat16()), [A, B], 1e-2),
    "transpose_copy": (lambda a: a.t().contiguous(), [A], 0),
    "cat": (lambda a, b: (torch.cat([a, b], 0), torch.cat([a, b], 1)), [A, B], 0),
    "sum_long": (lambda x: x.double().sum(), [LONG], 1e-9),
    "mean_var": (lambda a: (a.mean(0), a.var(1)), [A], 1e-5),
    "max_argmax": (lambda a: (a.max(), a.argmax(1)), [A], 0),
    "cumsum": (lambda i: (i.cumsum(1), i.flatten().cumsum(0)), [INTS], 0),
    "sort": (lambda x, a: (x.sort(stable=True)[1], a.sort(1)[0]), [LONG, A], 0),
    "topk": (lambda a: tuple(a.topk(5)), [A], 0),
    "index_gather": (
        lambda a, r, l: (a[r], a.gather(1, l[:, None]), F.embedding(r, a)),
        [A, ROWS, LABELS],
        0,
    ),
    "index_add": (lambda i, r: i.index_add(0, r, i[:21]), [INTS, ROWS], 0),
    "nonzero": (lambda i: (i > 30).nonzero(), [INTS], 0),
    "softmax": (lambda a: a.softmax(1), [A], 1e-5),
    "layer_norm": (lambda a: F.layer_norm(a, (47,)), [A], 1e-5),
    "cross_entropy": (F.cross_entropy, [A, LABELS], 1e-5),
    "max_pool": (lambda x: F.max_pool2d(x, 2), [IMAGE], 0),
    # The next three go through cuBLAS or cuBLASLt.
    "matmul": (lambda a, w: a @ w.t(), [A, W], 1e-4),
    "linear": (F.linear, [A, W, BIAS], 1e-4),
    "bmm": (lambda a, b: a.view(3, 11, 47) @ b.view(3, 47, 11), [A, B], 1e-4),
}


def as_tuple(value):
    return value if isinstance(value, tuple) else (value,)


def run(name):
    function, inputs, tolerance = CASES[name]
    expected = as_tuple(function(*inputs))
    actual = as_tuple(function(*[t.cuda() for t in inputs]))
    for got, want in zip(actual, expected, strict=True):
        assert got.is_cuda, "the result is not on the GPU"
        torch.testing.assert_close(got.cpu(), want, rtol=tolerance, atol=tolerance)


if __name__ == "__main__":
    run_cases({name: partial(run, name) for name in CASES})
