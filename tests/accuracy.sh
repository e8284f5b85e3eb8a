#!/usr/bin/env bash
# Scores the timing model against every hardware recording, and draws the result: see timing/README.md.
set -euo pipefail
cd "$(dirname "$0")/.."

cargo build --locked --release --package warplift
target=$(realpath "${CARGO_TARGET_DIR:-target}")
export PATH=$target/release:$PATH XDG_CACHE_HOME=$target/tmp/cache XDG_DATA_HOME=$target/tmp/data
export NVCC=$XDG_DATA_HOME/warplift/cuda-13.0/bin/nvcc
warplift toolkit install >/dev/null
out=$target/accuracy
mkdir -p "$out"
rm -f "$out"/*.csv

status=0
# score NAME LIMIT FOLDER SIZE [OPTION...], where LIMIT is on the mean error, in percent.
score() {
  printf '\n== %s\n' "$1"
  python3 tests/tools/accuracy.py "tests/$3" --size "$4" --max-error "$2" --csv "$out/$1.csv" "${@:5}" || status=1
}

score workloads-small 12 workloads small
score workloads-medium 10 workloads medium
score workloads-large 10 workloads large
score micro 12 timing/micro fixed --each-launch
score applications-small inf timing/applications small
score applications-medium inf timing/applications medium
score untuned-small inf timing/untuned small
score untuned-medium 15 timing/untuned medium
score h200-medium inf workloads medium --gpu h200
score ptx-only-medium 13 workloads medium --nvcc-flags=-arch=compute_90
# sm_75 is what nvcc 13.0 builds for when it is given no -arch.
score plain-nvcc-medium 13 workloads medium --nvcc-flags=-arch=sm_75

printf '\n== loops\n'
python3 tests/tools/loops.py tests/timing/loops --max-error 20 || status=1

[ -x "$out/venv/bin/pip" ] || python3 -m venv "$out/venv"
"$out/venv/bin/pip" install --quiet --disable-pip-version-check matplotlib==3.11.2
"$out/venv/bin/python" tests/tools/plot.py "$out/accuracy.svg" \
  --tuned "$out"/workloads-{small,medium,large}.csv "$out"/applications-{small,medium}.csv \
  --untuned "$out"/untuned-{small,medium}.csv
printf '\nThe items and accuracy.svg are in %s\n' "$out"
exit $status
