"""PyTorch's features beyond plain operators, each compared with the CPU."""

import torch
import torch.nn.functional as F
from cases import run_cases

torch.manual_seed(0)
A, B, BIAS = torch.randn(32, 48), torch.randn(48, 16), torch.randn(16)


def agree(function, *inputs, tolerance=1e-4):
    got = function(*(tensor.cuda() for tensor in inputs)).cpu()
    torch.testing.assert_close(got, function(*inputs), rtol=tolerance, atol=tolerance)


def graph():
    a, b = torch.zeros_like(A).cuda(), B.cuda()
    (a @ b).relu()
    captured = torch.cuda.CUDAGraph()
    with torch.cuda.graph(captured):
        result = (a @ b).relu()
    a.copy_(A)
    captured.replay()
    torch.testing.assert_close(result.cpu(), (A @ B).relu(), rtol=1e-4, atol=1e-4)


def epilogues():
    for use_gelu, activation in [(False, F.relu), (True, lambda x: F.gelu(x, approximate="tanh"))]:
        got = torch._addmm_activation(BIAS.cuda(), A.cuda(), B.cuda(), use_gelu=use_gelu)
        torch.testing.assert_close(got.cpu(), activation(A @ B + BIAS), rtol=1e-3, atol=1e-3)


def autocast():
    with torch.autocast("cuda", torch.bfloat16):
        got = F.linear(A.cuda(), B.t().cuda(), BIAS.cuda())
    torch.testing.assert_close(got.cpu().float(), A @ B + BIAS, rtol=0.05, atol=0.1)


def flash_attention():
    q, k, v = torch.randn(3, 1, 2, 24, 32)
    got = F.scaled_dot_product_attention(*(x.half().cuda() for x in (q, k, v)), is_causal=True)
    want = F.scaled_dot_product_attention(q, k, v, is_causal=True)
    torch.testing.assert_close(got.cpu().float(), want, rtol=1e-2, atol=1e-2)


def lstm():
    layer = torch.nn.LSTM(48, 8)
    agree(lambda x: layer.to(x.device)(x[:4])[0].detach(), A)


def profiler_and_nvtx():
    with torch.profiler.profile() as profile, torch.cuda.nvtx.range("sum"):
        agree(lambda a: a + a, A)
    assert "aten::add" in {event.key for event in profile.key_averages()}


CASES = {
    "graph": graph,
    "epilogues": epilogues,
    "autocast": autocast,
    "flash_attention": flash_attention,
    "lstm": lstm,
    "jiterator": lambda: agree(torch.special.i0e, A),
    "profiler_and_nvtx": profiler_and_nvtx,
}

if __name__ == "__main__":
    run_cases(CASES)
