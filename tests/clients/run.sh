#!/usr/bin/env bash
# Installs the pinned Python clients under the target folder, and runs their suites on a release
# build. It needs micromamba and 20 GB of disk.
#
# Usage: tests/clients/run.sh [scripts] [checked] [models] [operators] [numba]   (no words: all)
set -euo pipefail
shopt -s inherit_errexit
cd "$(dirname "$0")/../.."

cargo build --locked --release --package warplift
target=$(realpath "${CARGO_TARGET_DIR:-target}")
export PATH=$target/release:$PATH PYTHONPATH=$PWD/tests/clients PYTHONPYCACHEPREFIX=$target/clients/pyc
cd tests/clients

# Each prints the path of a Python that has its packages.
pypi() {
  local home=$target/clients/pypi
  [ -x "$home/bin/pip" ] || python3 -m venv "$home"
  "$home/bin/pip" install --quiet --requirement quick.txt torch==2.11.0 triton==3.6.0 \
    pytest pytest-xdist pytest-benchmark filecheck cffi ml_dtypes psutil >&2
  echo "$home/bin/python"
}
conda() {
  local home=$target/clients/torch-$1
  [ -x "$home/bin/pip" ] || CONDA_OVERRIDE_CUDA=12.9 micromamba create --quiet --yes \
    --prefix "$home" --channel conda-forge "pytorch=$1=$2*" cuda-cudart-dev numpy pip >&2
  "$home/bin/pip" install --quiet transformers==4.57.1 expecttest >&2
  echo "$home/bin/python"
}

failed=0
check() {
  printf '\n== %s\n' "$*"
  "$@" || failed=1
}

[ $# -gt 0 ] || set -- scripts checked models operators numba
for part in "$@"; do
  case $part in
    scripts)
      python=$(pypi)
      for script in cuda_python_nvrtc routes numba_kernels cupy_ops triton_kernels; do
        check warplift run -- "$python" "$script.py"
      done
      check "$python" torch_refusals.py
      for release in 2.5.1/cuda126 2.10.0/cuda129; do
        python=$(conda "${release%/*}" "${release#*/}")
        for script in ops mlp_train cnn_train transformer features; do
          check warplift run -- "$python" "torch_$script.py"
        done
        check "$python" torch_refusals.py
        check "$python" torch_start.py
      done
      ;;
    checked)
      python=$(pypi)
      for script in cuda_python_nvrtc numba_kernels cupy_ops triton_kernels; do
        check warplift check -- "$python" "$script.py"
      done
      python=$(conda 2.5.1 cuda126)
      for script in ops mlp_train cnn_train transformer; do
        check warplift check -- "$python" "torch_$script.py"
      done
      ;;
    models)
      python=$(conda 2.5.1 cuda126)
      alone=(env OMP_NUM_THREADS=1 warplift run --threads=1)
      PATH=$(dirname "$python"):$PATH check "${alone[@]}" -- "$python" torch_models.py
      check "${alone[@]}" --timing -- "$python" torch_models.py distilgpt2
      ;;
    operators)
      # The operators that need a missing library make the launcher's own status 125.
      python=$(conda 2.5.1 cuda126)
      check sh -c 'eval "$(warplift env)" && exec "$0" torch_operators.py' "$python"
      ;;
    numba)
      # The first module of `core`, a folder that is no package, always fails to import. It has
      # none of the listed tests.
      python=$(pypi)
      check warplift run --gpu h100 -- "$python" -m pytest -q -p numba_plugin -p no:cacheprovider \
        -n auto --import-mode=importlib --continue-on-collection-errors --pyargs numba.cuda.tests
      ;;
    *) echo "there is no part called $part" >&2 && exit 2 ;;
  esac
done
exit $failed
