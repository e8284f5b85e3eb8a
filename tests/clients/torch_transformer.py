"""A tiny GPT block, forward and backward, on the GPU and on the CPU; logits and gradients must agree.

"manual" spells attention out, "sdpa_math" forces the unfused backend of scaled_dot_product_attention,
and "sdpa_default" lets PyTorch choose (a fused tensor-core kernel where it can).
"""

import torch
import torch.nn.functional as F
from cases import run_cases
from torch import nn
from torch.nn.attention import SDPBackend, sdpa_kernel

VOCAB, TOKENS, WIDTH, HEADS, BATCH = 50, 16, 32, 4, 2


def manual(q, k, v):
    scores = q @ k.transpose(-1, -2) / q.shape[-1] ** 0.5
    future = torch.ones(TOKENS, TOKENS, dtype=torch.bool, device=q.device).triu(1)
    return scores.masked_fill(future, float("-inf")).softmax(-1) @ v


def sdpa_default(q, k, v):
    return F.scaled_dot_product_attention(q, k, v, is_causal=True)


def sdpa_math(q, k, v):
    with sdpa_kernel(SDPBackend.MATH):
        return sdpa_default(q, k, v)


class TinyGpt(nn.Module):
    def __init__(self, attend):
        super().__init__()
        self.attend = attend
        self.token, self.position = nn.Embedding(VOCAB, WIDTH), nn.Embedding(TOKENS, WIDTH)
        self.norm1, self.norm2, self.norm3 = (nn.LayerNorm(WIDTH) for _ in range(3))
        self.qkv, self.project = nn.Linear(WIDTH, 3 * WIDTH), nn.Linear(WIDTH, WIDTH)
        self.mlp = nn.Sequential(
            nn.Linear(WIDTH, 4 * WIDTH), nn.GELU("tanh"), nn.Linear(4 * WIDTH, WIDTH)
        )
        self.head = nn.Linear(WIDTH, VOCAB, bias=False)

    def forward(self, ids):
        x = self.token(ids) + self.position(torch.arange(TOKENS, device=ids.device))
        q, k, v = self.qkv(self.norm1(x)).view(BATCH, TOKENS, 3, HEADS, -1).permute(2, 0, 3, 1, 4)
        x = x + self.project(self.attend(q, k, v).transpose(1, 2).reshape(BATCH, TOKENS, WIDTH))
        x = x + self.mlp(self.norm2(x))
        return self.head(self.norm3(x))


def step(device, attend):
    torch.manual_seed(0)
    ids = torch.randint(0, VOCAB, (BATCH, TOKENS + 1)).to(device)
    model = TinyGpt(attend).to(device)
    logits = model(ids[:, :-1])
    loss = F.cross_entropy(logits.reshape(-1, VOCAB), ids[:, 1:].reshape(-1))
    loss.backward()
    results = {name: p.grad.cpu() for name, p in model.named_parameters()}
    return {**results, "logits": logits.detach().cpu(), "loss": loss.detach().cpu()}


def compare(attend):
    torch.testing.assert_close(step("cuda", attend), step("cpu", manual), rtol=1e-3, atol=1e-5)


CASES = {
    "manual": lambda: compare(manual),
    "sdpa_math": lambda: compare(sdpa_math),
    "sdpa_default": lambda: compare(sdpa_default),
}


if __name__ == "__main__":
    run_cases(CASES)
