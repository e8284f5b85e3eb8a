#!/usr/bin/env bash
# Installs CUDA 12.8's compiler from conda-forge in the target folder, once, and prints its root.
set -euo pipefail
cd "$(dirname "$0")/.."

root=$(realpath -m "${CARGO_TARGET_DIR:-target}/cuda-12.8")
[ -x "$root/bin/nvcc" ] || micromamba create --quiet --yes --prefix "$root" --channel conda-forge \
  cuda-version=12.8 cuda-nvcc-tools cuda-nvcc-dev_linux-64 cuda-nvvm-tools cuda-nvvm-impl \
  cuda-crt-tools cuda-cudart-dev cuda-cudart-static cuda-driver-dev libcurand-dev >&2
echo "$root"
