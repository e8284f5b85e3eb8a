#!/usr/bin/env python3
"""Compare the times that programs take from CUDA events under the timing model with a real GPU's.

Caches stay warm, as they did on the GPU. Each program must print its transcript.
"""

from __future__ import annotations

import math
import sys

import programs
import recordings
import scores


def main() -> int:
    parser = scores.parser(__doc__, "warplift run --timing")
    parser.add_argument(
        "--max-error", type=float, default=math.inf, metavar="PCT", help="limit on every reading"
    )
    args = parser.parse_args()
    table = recordings.table(args.folder, args.gpu)
    errors, failed = [], 0
    print(f"{'program':18} {args.gpu + ' us':>10}  simulated    error  reading")
    for source in programs.find(args.folder, args.only):
        rows = recordings.select(table, program=source.stem)
        try:
            stderr, _ = scores.run(source, "fixed", [], args)
            readings = recordings.event_readings(stderr)
            if missing := [row["reading"] for row in rows if row["reading"] not in readings]:
                raise scores.Failure(f"it did not report {', '.join(missing)}")
        except scores.Failure as failure:
            failed += 1
            print(f"FAIL {source.stem}: {failure}", flush=True)
            continue
        for row in rows:
            measured, simulated = float(row["microseconds"]), readings[row["reading"]]
            error = 100 * (simulated - measured) / measured
            errors.append(error)
            times = f"{measured:10.2f} {simulated:10.2f} {error:+7.1f}%"
            print(f"{source.stem:18} {times}  {row['reading']}", flush=True)

    print(f"\n{len(errors)} readings, {failed} programs failed")
    if errors:
        scores.summarise("absolute error", errors, None)
    if outside := sum(abs(error) > args.max_error for error in errors):
        print(f"FAIL: {outside} off by more than {args.max_error:g}%")
    return 1 if failed or outside else 0


if __name__ == "__main__":
    sys.exit(main())
