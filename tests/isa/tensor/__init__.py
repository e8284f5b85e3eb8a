"""Every tensor-core instruction, on operands that expose its layout and its rounding."""

from . import warp, warpgroup, wmma
from .case import Case


def all_cases() -> dict[str, Case]:
    return {case.name: case for family in (warp, wmma, warpgroup) for case in family.cases()}
