#!/usr/bin/env bash
# All the tests of `warplift check` that are too long for CI, and its cost, with a release build.
set -euo pipefail
cd "$(dirname "$0")/.."

cargo build --locked --release --package warplift
target=$(realpath "${CARGO_TARGET_DIR:-target}")
export PATH=$target/release:$PATH XDG_CACHE_HOME=$target/tmp/cache XDG_DATA_HOME=$target/tmp/data
export NVCC=$XDG_DATA_HOME/warplift/cuda-13.0/bin/nvcc
warplift toolkit install >/dev/null

for script in tests/tools/{bugs,findings,mutants}.py benches/check_cost.py; do
  printf '\n== %s\n' "$script"
  python3 "$script"
done
