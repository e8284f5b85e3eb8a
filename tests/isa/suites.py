"""The suites behind one interface: name the cases, build a launch, judge a result."""

import re
import struct
import sys
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Protocol

import programs
import tensor
from driver import Launch
from forms import all_forms
from forms.compare import EXAMPLES, compare


@dataclass(frozen=True)
class Verdict:
    failure: str  # Empty if the case passed.
    counts: Counter[str] = field(default_factory=Counter)


class Suite(Protocol):
    reruns: tuple[bool, ...]  # The runs that must agree with the recorded one: optimised or not.
    group_limit: int  # How many cases of one group are recorded.

    def candidates(self) -> list[str]: ...
    def group(self, name: str) -> str: ...
    def launch(self, name: str) -> Launch: ...
    def judge(self, name: str, wanted: bytes, got: bytes) -> Verdict: ...


class Forms:
    reruns: tuple[bool, ...] = (False,)
    group_limit = sys.maxsize

    def __init__(self, seed: int) -> None:
        self._seed = seed
        self._forms = all_forms()

    def candidates(self) -> list[str]:
        return list(self._forms)

    def group(self, name: str) -> str:
        return re.split(r"[./]", name)[0]

    def launch(self, name: str) -> Launch:
        return self._forms[name].launch(self._seed)

    def judge(self, name: str, wanted: bytes, got: bytes) -> Verdict:
        return Verdict(*compare(self._forms[name], self._seed, wanted, got))


class Programs:
    reruns: tuple[bool, ...] = (True, False)
    group_limit = 25
    spares = 5  # Stand-ins for the programs of a family that get dropped.

    def __init__(self, seed: int) -> None:
        self._seed = seed

    def candidates(self) -> list[str]:
        count = self.group_limit + self.spares
        return [f"{family}-{index:02}" for family in programs.FAMILIES for index in range(count)]

    def group(self, name: str) -> str:
        return name.partition("-")[0]

    def launch(self, name: str) -> Launch:
        return programs.generate(self._seed, self.group(name), name)

    def judge(self, name: str, wanted: bytes, got: bytes) -> Verdict:
        if wanted == got:
            return Verdict("")
        launch = self.launch(name)
        params = " ".join(f"{int.from_bytes(param, 'little'):#x}" for param in launch.params)
        wrong = _wrong_words(wanted, got)
        lines = [
            f"{len(wrong)} words differ (grid {launch.grid}, block {launch.block}, params {params})"
        ]
        for offset, want, have in wrong[:EXAMPLES]:
            lines.append(
                f"  output+{offset} ({programs.describe(offset)}): wanted {want:#010x}; got {have:#010x}"
            )
        return Verdict("\n".join(lines))


class Tensor:
    reruns: tuple[bool, ...] = (False,)
    group_limit = sys.maxsize

    def __init__(self, seed: int) -> None:
        self._seed = seed
        self._cases = tensor.all_cases()

    def candidates(self) -> list[str]:
        return list(self._cases)

    def group(self, name: str) -> str:
        return name.partition(".")[0] + (".sp" if ".sp" in name else "")

    def launch(self, name: str) -> Launch:
        return self._cases[name].launch(self._seed)

    def judge(self, name: str, wanted: bytes, got: bytes) -> Verdict:
        if wanted == got:
            return Verdict("")
        wrong = _wrong_words(wanted, got)
        record = len(wanted) // self.launch(name).grid[0]
        blocks = sorted({offset // record for offset, _, _ in wrong})
        lines = [f"{len(wrong)} words differ, in blocks {blocks}"]
        for offset, want, have in wrong[:EXAMPLES]:
            lines.append(f"  output+{offset}: wanted {want:#010x}; got {have:#010x}")
        return Verdict("\n".join(lines))


def _wrong_words(wanted: bytes, got: bytes) -> list[tuple[int, int, int]]:
    """The offset and both values of each."""
    words = zip(struct.iter_unpack("<I", wanted), struct.iter_unpack("<I", got))
    return [(4 * n, want, have) for n, ((want,), (have,)) in enumerate(words) if want != have]


SUITES: dict[str, Callable[[int], Suite]] = {"forms": Forms, "programs": Programs, "tensor": Tensor}
