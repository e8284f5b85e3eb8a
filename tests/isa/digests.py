#!/usr/bin/env python3
"""Prints a digest of the results of random programs, to compare one way of running with another."""

import argparse
import hashlib

import programs
from driver import Driver


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("seed", type=int)
    parser.add_argument("count", type=int, help="how many programs of each family")
    args = parser.parse_args()
    driver = Driver()
    for family in programs.FAMILIES:
        for name in (f"{family}-{index:02}" for index in range(args.count)):
            result = driver.run(programs.generate(args.seed, family, name))
            print(name, hashlib.sha256(result).hexdigest())


if __name__ == "__main__":
    main()
