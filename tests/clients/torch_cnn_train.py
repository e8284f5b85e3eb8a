"""Trains one small CNN on the GPU and on the CPU from the same start; losses and weights must agree.

"native" switches cuDNN off (PyTorch's own kernels plus cuBLAS); "cudnn" keeps PyTorch's default.
"""

import torch
from cases import run_cases
from torch import nn

STEPS = 6


def train(device):
    torch.manual_seed(0)
    y = torch.arange(8) % 4
    x = torch.randn(8, 3, 12, 12) + torch.randn(4, 3, 12, 12)[y]
    model = nn.Sequential(
        nn.Conv2d(3, 6, 3, padding=1, bias=False),
        nn.BatchNorm2d(6),
        nn.ReLU(),
        nn.MaxPool2d(2),
        nn.Conv2d(6, 8, 3),
        nn.ReLU(),
        nn.AvgPool2d(2),
        nn.Flatten(),
        nn.Linear(32, 4),
    )
    model, x, y = model.to(device), x.to(device), y.to(device)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.05, momentum=0.9)
    losses = []
    for _ in range(STEPS):
        optimizer.zero_grad()
        loss = nn.functional.cross_entropy(model(x), y)
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    with torch.no_grad():
        logits = model.eval()(x).cpu()
    return torch.tensor(losses), logits, {k: v.cpu() for k, v in model.state_dict().items()}


def compare(use_cudnn):
    want = train("cpu")
    with torch.backends.cudnn.flags(enabled=use_cudnn, allow_tf32=False):
        got = train("cuda")
    torch.testing.assert_close(got, want, rtol=1e-3, atol=1e-4)
    losses = got[0]
    assert losses[-1] < losses[0], "the loss did not fall"


CASES = {"native": lambda: compare(False), "cudnn": lambda: compare(True)}


if __name__ == "__main__":
    run_cases(CASES)
