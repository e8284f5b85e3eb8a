"""One training step of a small MLP with Adam, for tests/capture.sh to capture and replay."""

import torch
from torch import nn

torch.manual_seed(0)
x, y = torch.randn(64, 20).cuda(), torch.randint(5, (64,)).cuda()
layers = nn.Linear(20, 32), nn.ReLU(), nn.Dropout(0.1), nn.LayerNorm(32), nn.Linear(32, 5)
model = nn.Sequential(*layers).cuda()
optimizer = torch.optim.Adam(model.parameters())
loss = nn.functional.cross_entropy(model(x), y)
loss.backward()
optimizer.step()
assert torch.isfinite(loss).item()
