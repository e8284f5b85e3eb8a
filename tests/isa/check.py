#!/usr/bin/env python3
"""Checks libcuda.so.1 against PTX results recorded on an H100. See README.md."""

import argparse
import os
import re
import sys
from collections import Counter, defaultdict
from pathlib import Path

import dataset
from dataset import Record, Recording
from driver import Driver
from pool import Fault, run_cases
from suites import SUITES, Suite, Verdict


def check(suite: Suite, recording: Recording, names: list[str], jobs: int, timeout: float) -> int:
    def task(driver: Driver, name: str) -> Verdict:
        launch, record = suite.launch(name), recording.records[name]
        if launch.fingerprint() != record.fingerprint:
            return Verdict("the generator or the seed changed after this case was recorded")
        return suite.judge(name, record.result, driver.run(launch))

    groups: dict[str, Counter[str]] = defaultdict(Counter)
    for name, result in run_cases(task, names, jobs, timeout):
        verdict = Verdict(result.reason) if isinstance(result, Fault) else result
        counts = groups[suite.group(name)]
        counts.update(verdict.counts)
        counts["failed" if verdict.failure else "passed"] += 1
        if verdict.failure:
            print(f"FAIL {name}: {verdict.failure}", flush=True)

    total: Counter[str] = sum(groups.values(), Counter())
    print(f"\n{'':12} passed failed")
    for group, counts in [*sorted(groups.items()), ("(all)", total)]:
        print(f"{group:12} {counts['passed']:6} {counts['failed']:6}  {remarks(counts)}".rstrip())
    print(f"{total['passed']} passed, {total['failed']} failed")
    return total["failed"]


def remarks(counts: Counter[str]) -> str:
    notes = []
    if counts["approx"]:
        exact = counts["approx"] - counts["inexact"]
        notes.append(
            f"approx: {exact} of {counts['approx']} bit-exact ({exact / counts['approx']:.1%})"
        )
    if counts["nan"]:
        notes.append(f"{counts['nan']} unspecified NaN payloads differ")
    if counts["unspecified"]:
        notes.append(f"{counts['unspecified']} unspecified results differ")
    if counts["documented"]:
        notes.append(f"{counts['documented']} results follow the manual where the H100 does not")
    return "; ".join(notes)


def record(suite: Suite, jobs: int, timeout: float) -> Recording:
    """Keeps the cases whose result is repeatable and the same at JIT optimisation level 0."""

    def task(driver: Driver, name: str) -> Record | str:
        launch = suite.launch(name)
        result = driver.run(launch)
        for optimise in suite.reruns:
            again = driver.run(launch, optimise=optimise)
            if failure := suite.judge(name, result, again).failure:
                return (
                    f"{'a second run' if optimise else 'optimisation level 0'} differs: {failure}"
                )
        return Record(launch.fingerprint(), result)

    names = suite.candidates()
    results = dict(run_cases(task, names, jobs, timeout))
    recording, kept = Recording(), Counter[str]()
    for name in names:
        result = results[name]
        if not isinstance(result, Record):
            recording.dropped[name] = result.reason if isinstance(result, Fault) else result
            print(f"DROP {name}: {recording.dropped[name]}")
        elif kept[suite.group(name)] < suite.group_limit:
            kept[suite.group(name)] += 1
            recording.records[name] = result
    return recording


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suite", choices=SUITES)
    parser.add_argument(
        "--only", metavar="REGEX", type=re.compile, help="just the names that match"
    )
    parser.add_argument("--data", metavar="DIR", type=Path, default=Path(__file__).parent / "h100")
    parser.add_argument(
        "--record", action="store_true", help="replace DIR's results (needs a real GPU)"
    )
    parser.add_argument("--show", metavar="NAME", help="print one case's PTX")
    parser.add_argument("--list", action="store_true", help="print the names")
    parser.add_argument("--jobs", type=int, default=min(16, len(os.sched_getaffinity(0))))
    parser.add_argument(
        "--timeout", metavar="SECONDS", type=float, default=30, help="for each case"
    )
    args = parser.parse_args()
    if args.record and args.only:
        parser.error("--record takes the whole suite, so it cannot go with --only")
    if args.jobs < 1:
        parser.error("--jobs must be at least 1")

    try:
        suite = SUITES[args.suite](dataset.read_seed(args.data, args.suite))
        recording = Recording() if args.record or args.show else dataset.read(args.data, args.suite)
    except OSError as error:
        parser.error(str(error))

    if args.show:
        if args.show not in suite.candidates():
            parser.error(f"no case is named {args.show}")
        launch = suite.launch(args.show)
        print(f"// {args.show}: grid {launch.grid}, block {launch.block}\n{launch.ptx}", end="")
        return 0
    if args.record:
        recording = record(suite, args.jobs, args.timeout)
        if recording.records:
            dataset.write(args.data, args.suite, recording)
        print(f"{len(recording.records)} recorded, {len(recording.dropped)} dropped")
        return 0 if recording.records else 1

    names = [name for name in recording.records if not args.only or args.only.search(name)]
    if not names:
        parser.error("no case matches")
    if args.list:
        print("\n".join(names))
        return 0
    return 1 if check(suite, recording, names, args.jobs, args.timeout) else 0


if __name__ == "__main__":
    sys.exit(main())
