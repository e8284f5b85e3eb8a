#!/usr/bin/env bash
# Captures programs and replays them, with a release build.
#
# Usage: tests/capture.sh [PYTHON]     (one that has conda-forge's PyTorch, for a training step)
set -euo pipefail
cd "$(dirname "$0")/.."

cargo build --locked --release --package warplift
target=$(realpath "${CARGO_TARGET_DIR:-target}")
export PATH=$target/release:$PATH XDG_CACHE_HOME=$target/tmp/cache XDG_DATA_HOME=$target/tmp/data
export NVCC=$XDG_DATA_HOME/warplift/cuda-13.0/bin/nvcc
warplift toolkit install >/dev/null

tests/tools/replays.py --cycles tests/workloads
tests/tools/replays.py tests/features
[ $# -eq 0 ] || tests/tools/replays.py --cycles -- "$1" tests/clients/torch_step.py
