"""PyTorch's own operator samples, forward in float32, on the GPU against the CPU.

Operators are taken in a seeded order, so that any first part is a fair sample. A fault spoils the
context, so they run in a child process, and a new child goes on after one.
"""

import argparse
import collections
import random
import re
import subprocess
import sys
import warnings

import torch
from torch.utils._pytree import tree_leaves

# What these return is random, or is whatever memory held. Only shapes and types are compared.
UNPREDICTABLE = re.compile(
    r"empty|^rand|^(log_)?normal|bernoulli|multinomial|dropout|^uniform|^cauchy|^exponential"
    r"|^geometric|rrelu|fractional_max_pool|_lowrank|^resize_"
)
LACKING = re.compile("cufft|cusolver|cusparse|cudss|cudnn", re.IGNORECASE)

# The position of `dropout_p` after the first argument of `multi_head_attention_forward`.
MULTI_HEAD_DROPOUT = 9

# What starts a worker's line about an operator, and its last line.
MARK, END = "operator:", "end."


def results(function, sample):
    torch.manual_seed(0)
    return tree_leaves(function(sample.input, *sample.args, **sample.kwargs))


def to_cpu(value):
    """A view keeps its whole storage, which `as_strided` can reach."""
    if not isinstance(value, torch.Tensor):
        return value
    if value.layout != torch.strided or not value.storage_offset():
        return value.cpu()
    place = value.untyped_storage().cpu(), value.storage_offset(), value.shape, value.stride()
    return torch.empty(0, dtype=value.dtype).set_(*place)


def compare(operator, name, limit):
    """Whether any sample had something to compare."""
    torch.manual_seed(0)
    samples = list(operator.sample_inputs("cuda", torch.float32))
    compared = False
    for sample in random.Random(0).sample(samples, min(limit, len(samples))):
        on_cpu = sample.transform(to_cpu)
        if "device" in on_cpu.kwargs:
            on_cpu.kwargs["device"] = "cpu"
        try:
            # The jiterator's operators have no CPU form, and come with a formula.
            want = results(operator.ref if "jiterator" in name else operator, on_cpu)
        except Exception:
            continue
        got = results(operator, sample)
        torch.cuda.synchronize()
        if "native_batch_norm" in name and not want[-1].numel():
            # Outside training, only PyTorch's CUDA kernel returns the saved statistics.
            got, want = got[:1], want[:1]
        if UNPREDICTABLE.search(name) or drops_out(name, sample):
            assert [(x.shape, x.dtype) for x in got] == [(x.shape, x.dtype) for x in want]
        else:
            options = {"rtol": 1e-3, "atol": 1e-4, "equal_nan": True, "check_device": False}
            torch.testing.assert_close(got, want, **options)
        compared = True
    return compared


def drops_out(name, sample):
    """The GPU's generator is not the CPU's."""
    if name.endswith("multi_head_attention_forward"):
        return sample.args[MULTI_HEAD_DROPOUT] > 0
    return sample.kwargs.get("dropout_p", 0) > 0


def judge(operator, name, limit):
    try:
        return ("ok" if compare(operator, name, limit) else "no-reference"), ""
    except Exception as error:
        reason = " ".join(str(error).split())[:300]
        if lacking := LACKING.search(reason):
            return "needs-library", lacking[0].lower()
        if isinstance(error, NotImplementedError) and "Could not run" in reason:
            return "cpu-only", ""
        return ("differs" if isinstance(error, AssertionError) else "refused"), reason


def work(options):
    """Prints each operator's name and then its verdict, until the context is spoiled."""
    from torch.testing._internal.common_methods_invocations import op_db

    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    named = [(f"{op.name}.{op.variant_test_name}".rstrip("."), op) for op in op_db]
    named = [(name, op) for name, op in named if torch.float32 in op.dtypesIfCUDA]
    random.Random(0).shuffle(named)
    named = [(name, op) for name, op in named if re.search(options.only, name)]
    for name, operator in named[: options.count][options.skip :]:
        print(MARK, name, end=" ", flush=True)
        print(*judge(operator, name, options.samples), flush=True)
        torch.cuda.synchronize()
    print(END, flush=True)


def supervise(options):
    verdicts = collections.Counter()
    is_done = False
    while not is_done:
        before = verdicts.total()
        command = [sys.executable, *sys.argv, "--worker", f"--skip={options.skip + before}"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as worker:
            for words in map(str.split, worker.stdout):
                is_done |= words == [END]
                if words[:1] == [MARK]:
                    name, (verdict, *reason) = words[1], words[2:] or ["crashed"]
                    verdicts[verdict] += 1
                    print(verdict, name, *reason, flush=True)
        if not is_done and verdicts.total() == before:
            sys.exit("the worker did not start")
    print(dict(verdicts))
    excused = ["needs-library", "no-reference", "cpu-only"]
    judged = verdicts.total() - sum(verdicts[it] for it in excused)
    sys.exit(0 if verdicts["ok"] >= 0.95 * judged and not verdicts["differs"] else 1)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="a regular expression for the names")
    parser.add_argument("--count", type=int, help="stop after so many operators")
    parser.add_argument("--skip", type=int, default=0, help="leave out the first so many")
    parser.add_argument("--samples", type=int, default=sys.maxsize, help="the most for each")
    parser.add_argument("--worker", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.worker:
        work(arguments)
    else:
        supervise(arguments)
