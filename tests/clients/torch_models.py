"""Whole models on the GPU and on the CPU. It prints the processor time of each run."""

import copy
import time

import torch
import torch.nn.functional as F
import transformers
from cases import run_cases
from torch.nn.utils import parameters_to_vector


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

    def step(device, dtype, relu=None):
        """The loss, and the change of all the weights. `relu` is a hook for each ReLU."""
        model = copy.deepcopy(start).to(device, dtype)
        for module in model.modules():
            if relu and isinstance(module, torch.nn.ReLU):
                module.register_forward_hook(relu)
        optimizer = torch.optim.SGD(model.parameters(), lr=0.01, momentum=0.9)
        loss = F.cross_entropy(model(images.to(device, dtype)).logits, labels.to(device))
        loss.backward()
        optimizer.step()
        after, before = (parameters_to_vector(it.parameters()).detach() for it in (model, start))
        return loss.item(), after.cpu().double() - before

    def error_in_float32(device):
        """How far a step is from one in float64 whose ReLUs pass the same elements.

        A rounding can put an input on the other side of zero, and the gradient jumps there.
        """
        masks, crossings = [], []

        def follow(_, inputs, __):
            mask = masks.pop(0)
            crossings.extend(inputs[0][mask != (inputs[0] > 0)].abs().tolist())
            return inputs[0] * mask

        loss, got = step(device, torch.float32, lambda _, __, out: masks.append(out.cpu() > 0))
        exact_loss, want = step("cpu", torch.float64, follow)
        error = (got - want).norm() / want.norm()
        print(f"     {device}: float32 is {error:.1e} from float64, with crossings at {crossings}")
        torch.testing.assert_close(loss, exact_loss, rtol=1e-5, atol=0)
        assert max(crossings, default=0) < 1e-4
        return error

    for device in ["cpu", "cuda"]:
        for run in RUNS:
            timed(f"{device}, {run} run", step, device, torch.float32)
    assert error_in_float32("cuda") < 2 * error_in_float32("cpu")
    got, want = (step(device, torch.float64) for device in ["cuda", "cpu"])
    torch.testing.assert_close(got, want, rtol=1e-9, atol=1e-9)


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
