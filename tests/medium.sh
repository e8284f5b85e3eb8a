#!/usr/bin/env bash
# The workloads at size medium: each cudart, on one thread and on two.
set -euo pipefail
cd "$(dirname "$0")/.."

cargo build --locked --release --package warplift
target=$(realpath "${CARGO_TARGET_DIR:-target}")
export PATH=$target/release:$PATH XDG_CACHE_HOME=$target/tmp/cache XDG_DATA_HOME=$target/tmp/data
export NVCC=$XDG_DATA_HOME/warplift/cuda-13.0/bin/nvcc
warplift toolkit install >/dev/null

for flags in '' '-cudart shared'; do
  for threads in 1 2; do
    printf '%s, %s thread(s): ' "${flags:-static cudart}" "$threads"
    python3 tests/tools/transcripts.py tests/workloads --size medium --nvcc-flags="$flags" \
      --with "warplift run --threads $threads --"
  done
done
