#!/usr/bin/env bash
# Writes ptx/ again. It needs micromamba and pip, and installs the producers in the target folder.
set -euo pipefail
cd "$(dirname "$0")"
tools=$(realpath -m "${CARGO_TARGET_DIR:-../../target}/producers")

python=$tools/python/bin/python3
if [ ! -x "$python" ]; then
  python3 -m venv "$tools/python"
  "$python" -m pip install --quiet triton==3.6.0 numba==0.68.0 numba-cuda==0.30.4 numpy==2.4.6 \
    cuda-bindings==13.3.1 cuda-core==1.2.0 cuda-pathfinder==1.8.1 nvidia-cuda-nvrtc-cu11==11.8.89 \
    nvidia-cuda-nvrtc==13.0.88 nvidia-nvvm==13.0.88 nvidia-curand==10.4.0.35
fi
[ -d "$tools/clang" ] || micromamba create -qy -p "$tools/clang" -c conda-forge clangxx=21
cuda12=$(../install_cuda12.sh)
nvidia=$(echo "$tools"/python/lib/*/site-packages/nvidia)

mkdir -p ptx/{triton,numba}
TRITON_CACHE_DIR=$tools/cache TRITON_DISABLE_LINE_INFO=1 "$python" triton_kernels.py ptx/triton
CUDA_HOME=$nvidia/cu13 "$python" numba_kernels.py ptx/numba

nvrtc() {
  LD_LIBRARY_PATH=$1 python3 nvrtc.py "$2" kernels.cu "${@:3}"
}
nvrtc "$nvidia/cuda_nvrtc/lib" libnvrtc.so.11.2 -arch=compute_50 >ptx/cuda11.ptx
nvrtc "$nvidia/cu13/lib" libnvrtc.so.13 -arch=compute_120 -use_fast_math >ptx/nvrtc13.ptx
"$cuda12/bin/nvcc" -ptx -arch=sm_80 kernels.cu -o ptx/cuda12.ptx

for level in 0 2; do
  "$tools/clang/bin/clang++" -S -O$level --cuda-device-only --cuda-gpu-arch=sm_90 \
    --cuda-path="$cuda12/targets/x86_64-linux" -idirafter "$nvidia/cu13/include" \
    kernels.cu -o ptx/clang_O$level.ptx
done
