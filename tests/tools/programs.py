"""Find, build and run the CUDA programs of a suite folder."""

from __future__ import annotations

import hashlib
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from pathlib import Path

DEFAULT_FLAGS = "-O2 -std=c++17 -arch=sm_90"
CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "warplift-suites"


class BuildError(Exception):
    """The compiler refused a program."""


@dataclass(frozen=True)
class Outcome:
    status: int | None  # None: stopped at the time limit
    stdout: str
    stderr: str

    def problem(self) -> str | None:
        if self.status == 0:
            return None
        what = "timed out" if self.status is None else f"exit status {self.status}"
        last_words = self.stdout.strip().splitlines()[-1:] + self.stderr.strip().splitlines()[-6:]
        return " | ".join([what, *last_words])


def find(folder: Path, only: str) -> list[Path]:
    sources = [s for s in sorted(folder.resolve().glob("*.cu")) if re.search(only, s.stem)]
    if not sources:
        sys.exit(f"no program in {folder} matches {only!r}")
    return sources


def nvcc() -> Path:
    found = os.environ.get("NVCC") or shutil.which("nvcc")
    if not found:
        sys.exit("nvcc not found: put it on PATH or set NVCC")
    return Path(found)


@cache
def stub_flags(compiler: Path) -> list[str]:
    """Let `-lcuda` link on a machine that has no driver."""
    return [f"-L{folder}" for folder in compiler.resolve().parent.parent.glob("**/stubs")]


def build(source: Path, extra_flags: str = "") -> Path:
    """Compile `source`, or reuse the binary made from the same text, flags and compiler."""
    text = source.read_text()
    line = re.search(r"^// nvcc: (.*)$", text, re.MULTILINE)
    flags = shlex.split(line[1] if line else DEFAULT_FLAGS) + shlex.split(extra_flags)
    compiler = nvcc()
    key = hashlib.sha256(repr((text, flags, str(compiler.resolve()))).encode())
    for included in sorted([*source.parent.glob("*.h"), *source.parent.glob("*/*")]):
        if included.is_file():
            key.update(included.read_bytes())
    binary = CACHE / key.hexdigest()[:16] / source.stem
    if binary.exists():
        return binary
    binary.parent.mkdir(parents=True, exist_ok=True)
    partial = binary.with_suffix(f".{os.getpid()}")
    command = [str(compiler), source.name, *flags, *stub_flags(compiler), "-o", str(partial)]
    done = subprocess.run(command, cwd=source.parent, capture_output=True, text=True, check=False)
    if done.returncode:
        raise BuildError(f"{shlex.join(command)} failed:\n{done.stderr}")
    return partial.rename(binary)


def build_all(sources: list[Path], variants: list[str]) -> list[list[Path] | BuildError]:
    """Build on every core: for each source, a binary per set of extra flags, or the error."""
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        started = [[pool.submit(build, source, flags) for flags in variants] for source in sources]
    results: list[list[Path] | BuildError] = []
    for builds in started:
        try:
            results.append([one.result() for one in builds])
        except BuildError as error:
            results.append(error)
    return results


def run(command: list[str], folder: Path, seconds: float) -> Outcome:
    """Run `command` in `folder`; at the time limit stop it and its children."""
    with subprocess.Popen(
        command,
        cwd=folder,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        errors="replace",
        start_new_session=True,
    ) as process:
        try:
            stdout, stderr = process.communicate(timeout=seconds)
            return Outcome(process.returncode, stdout, stderr)
        except subprocess.TimeoutExpired:
            os.killpg(process.pid, signal.SIGKILL)
            return Outcome(None, *process.communicate())


def prefix(words: str) -> list[str]:
    """Split a launcher command, making its program independent of the working directory."""
    command = shlex.split(words)
    if command:
        found = shutil.which(command[0]) or sys.exit(f"{command[0]} not found")
        command[0] = os.path.abspath(found)
    return command
