"""Runs the cases that the command line names, or all of them. The status is 1 if any fails."""

import sys


def run_cases(cases):
    names = sys.argv[1:] or list(cases)
    failed = 0
    for name in names:
        try:
            cases[name]()
            print(f"ok   {name}", flush=True)
        except Exception as error:
            failed += 1
            print(f"FAIL {name}: {type(error).__name__}: {error}", flush=True)
    print(f"{len(names) - failed} passed, {failed} failed")
    sys.exit(1 if failed else 0)
