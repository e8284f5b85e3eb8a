"""Whole models on the GPU and on the CPU. It prints the processor time of each run."""

import copy
import time

import torch
import torch.nn.functional as F
import transformers
from cases import run_cases


def timed(what, function, *arguments):
    start = time.process_time()
    result = function(*arguments)
    print(f"     {what}: {time.process_time() - start:.2f} s", flush=True)
    return result


def distilgpt2():
    name = "distilbert/distilgpt2"
    prompt = transformers.AutoTokenizer.from_pretrained(name)("A GPU is", return_tensors="pt")
    model = transformers.AutoModelForCausalLM.from_pretrained(name)

    def generate(device):
        inputs = {key: value.to(device) for key, value in prompt.items()}
        tokens = model.generate(**inputs, max_new_tokens=12, do_sample=False, pad_token_id=0)
        return tokens.tolist()

    results = []
    for device in ["cpu", "cuda"]:
        model.to(device)
        results += [timed(f"{device}, {run} run", generate, device) for run in RUNS]
    assert all(result == results[0] for result in results), results


def resnet18():
    torch.manual_seed(0)
    config = transformers.ResNetConfig(
        layer_type="basic", depths=[2] * 4, hidden_sizes=[64, 128, 256, 512], num_labels=1000
    )
    start = transformers.ResNetForImageClassification(config).train()
    images, labels = torch.randn(4, 3, 64, 64), torch.randint(0, 1000, (4,))

    def step(device, dtype):
        model = copy.deepcopy(start).to(device, dtype)
        optimizer = torch.optim.SGD(model.parameters(), lr=0.01, momentum=0.9)
        loss = F.cross_entropy(model(images.to(device, dtype)).logits, labels.to(device))
        loss.backward()
        optimizer.step()
        return loss.item(), {name: value.cpu() for name, value in model.state_dict().items()}

    def error(got, want):
        """The distance between two steps, as a share of the second's length."""
        before = start.state_dict()
        names = [name for name, _ in start.named_parameters()]
        apart = sum((got[name] - want[name]).square().sum() for name in names)
        return (apart / sum((want[name] - before[name]).square().sum() for name in names)).sqrt()

    # In float32 a rounding can put a ReLU's input on its other side, which changes all the
    # gradients before it. So the weights are compared in float64, and in float32 the loss.
    exact = step("cpu", torch.float64)
    torch.testing.assert_close(step("cuda", torch.float64), exact, rtol=1e-9, atol=1e-9)
    for device in ["cpu", "cuda"]:
        for run in RUNS:
            loss, weights = timed(f"{device}, {run} run", step, device, torch.float32)
        print(f"     {device}: float32's step is {error(weights, exact[1]):.1e} from float64's")
        torch.testing.assert_close(loss, exact[0], rtol=1e-5, atol=0)
        assert error(weights, exact[1]) < 0.02


def compiled():
    def function(x, w):
        return F.gelu(x @ w).softmax(-1).square().sum(0)

    torch.manual_seed(0)
    x, w = torch.randn(64, 128), torch.randn(128, 96) / 8
    want = timed("cpu, not compiled", lambda: function(x, w))
    fast = torch.compile(function, fullgraph=True)
    for run in RUNS:
        got = timed(f"cuda, {run} run", lambda: fast(x.cuda(), w.cuda()).cpu())
        torch.testing.assert_close(got, want, rtol=1e-4, atol=1e-5)


RUNS = ["first", "second"]

if __name__ == "__main__":
    run_cases({case.__name__: case for case in (distilgpt2, resnet18, compiled)})
