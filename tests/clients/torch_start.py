"""What a first addition on the GPU costs beyond `import torch` with no warplift.

Run it with no launcher, and with `warplift` on PATH. It gives processor time and peak memory.
"""

import os
import subprocess
import sys

IMPORT = [sys.executable, "-c", "import torch"]
ADD = "import torch; assert (torch.ones(2, device='cuda') + 1).tolist() == [2, 2]"


def measure(command):
    _, status, usage = os.wait4(subprocess.Popen(command).pid, 0)
    assert status == 0, command
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1000


def least(command):
    return [min(values) for values in zip(*(measure(command) for _ in range(2)))]


if __name__ == "__main__":
    plain, added = least(IMPORT), least(["warplift", "run", "--", sys.executable, "-c", ADD])
    for name, (seconds, megabytes) in [("import torch", plain), ("and add on warplift", added)]:
        print(f"{name}: {seconds:.1f} s, {megabytes:.0f} MB")
