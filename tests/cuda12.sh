#!/usr/bin/env bash
# The workloads and the feature programs, built by CUDA 12.8. It needs micromamba.
# Any arguments go to transcripts.py, such as `--only REGEX`.
set -euo pipefail
cd "$(dirname "$0")/.."

cargo build --locked --package warplift
target=$(realpath "${CARGO_TARGET_DIR:-target}")
NVCC=$(tests/install_cuda12.sh)/bin/nvcc
export NVCC PATH=$target/debug:$PATH XDG_CACHE_HOME=$target/tmp/cache

status=0
for folder in workloads features; do
  printf '%s: ' $folder
  python3 tests/tools/transcripts.py tests/$folder --timeout=300 "$@" || status=1
done
exit $status
