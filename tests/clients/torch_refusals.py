"""What warplift says when PyTorch cannot run. Run it with no launcher, and `warplift` on PATH."""

import subprocess
import sys
from importlib.metadata import distribution, version

from cases import run_cases

TRY_TWO_KERNELS = """
for work in (lambda x: x + 1, lambda x: x.sort()):
    try:
        work(torch.ones(4).cuda())
    except RuntimeError:
        pass
"""


def check(code, message, *options):
    command = ["warplift", "run", *options, "--", sys.executable, "-c", f"import torch\n{code}"]
    run = subprocess.run(command, capture_output=True, text=True, check=False)
    assert run.returncode != 0 and run.stderr.count(message) == 1, run.stderr


CASES = {"cufft": lambda: check("torch.fft.fft(torch.ones(8).cuda())", "called into cuFFT")}
if any(name.startswith(("nvidia-", "cuda-toolkit")) for name in distribution("torch").requires):
    CASES["no_ptx"] = lambda: check(TRY_TWO_KERNELS, "this PyTorch has no PTX")
elif version("torch").startswith("2.10"):
    CASES["newer_ptx"] = lambda: check("torch.ones(4).cuda() + 1", "--gpu rtx5090", "--gpu=h100")

if __name__ == "__main__":
    run_cases(CASES)
