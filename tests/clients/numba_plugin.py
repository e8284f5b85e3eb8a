"""A pytest plugin for numba-cuda's own suite. It keeps the tests that passed on an H100.

The run succeeds if enough of them pass, since some need machine code.
"""

import os
import random
import re
from pathlib import Path

import pytest

PASSED_ON_H100 = set(Path(__file__).with_name("numba-cuda-h100.txt").read_text().splitlines())
LEAST_SHARE = 0.95

passed, failed = set(), set()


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


def pytest_runtest_logreport(report):
    """A test with subtests has several reports."""
    if report.failed:
        failed.add(report.nodeid)
    elif report.passed and report.when == "call":
        passed.add(report.nodeid)


def pytest_sessionfinish(session):
    count, wanted = len(passed - failed), session.config.getoption("sample") or len(PASSED_ON_H100)
    print(f"\n{count} of {wanted} tests pass, as they do on an H100")
    session.exitstatus = int(count < LEAST_SHARE * wanted)
