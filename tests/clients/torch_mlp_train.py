"""Trains one small MLP on the GPU and on the CPU from the same start; losses and weights must agree."""

import torch
from cases import run_cases
from torch import nn

STEPS = 12


def train(device, make_optimizer):
    torch.manual_seed(0)
    x = torch.randn(64, 20)
    y = (x @ torch.randn(20, 5)).argmax(1)
    model = nn.Sequential(
        nn.Linear(20, 32), nn.ReLU(), nn.Linear(32, 32), nn.Tanh(), nn.Linear(32, 5)
    )
    model, x, y = model.to(device), x.to(device), y.to(device)
    optimizer = make_optimizer(model.parameters())
    losses = []
    for _ in range(STEPS):
        optimizer.zero_grad()
        loss = nn.functional.cross_entropy(model(x), y)
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    return torch.tensor(losses), {k: v.cpu() for k, v in model.state_dict().items()}


def compare(make_optimizer):
    want_losses, want_weights = train("cpu", make_optimizer)
    losses, weights = train("cuda", make_optimizer)
    torch.testing.assert_close(losses, want_losses, rtol=1e-4, atol=1e-4)
    torch.testing.assert_close(weights, want_weights, rtol=1e-3, atol=1e-4)
    assert losses[-1] < 0.8 * losses[0], "the loss did not fall"


CASES = {
    "sgd": lambda: compare(lambda p: torch.optim.SGD(p, lr=0.2, momentum=0.9)),
    "adam": lambda: compare(lambda p: torch.optim.Adam(p, lr=0.01, eps=1e-5)),
}


if __name__ == "__main__":
    run_cases(CASES)
