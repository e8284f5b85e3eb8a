"""A pytest plugin for numba-cuda's own suite. It keeps the tests that passed on an H100."""

import os
import random
import re
from pathlib import Path

import pytest

PASSED_ON_H100 = set(Path(__file__).with_name("numba-cuda-h100.txt").read_text().splitlines())


@pytest.fixture(scope="class")
def initialize_from_pytest_config(request):
    """The tests ask for this fixture, which their wheel does not ship."""
    request.cls._dump_failed_filechecks = False


def pytest_addoption(parser):
    parser.addoption("--sample", type=int, help="run only so many tests, chosen by a seed")


def junit_name(item):
    _, *classes, name = item.nodeid.split("::")
    module = re.sub(r"^.*tests/|\.py$", "", str(item.path)).replace(os.sep, ".")
    return f"{'.'.join([module, *classes])}::{name}"


def pytest_collection_modifyitems(config, items):
    kept = [item for item in items if junit_name(item) in PASSED_ON_H100]
    if count := config.getoption("sample"):
        chosen = set(random.Random(0).sample(kept, count))
        kept = [item for item in kept if item in chosen]
    items[:] = kept
