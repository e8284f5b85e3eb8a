// A full Haar wavelet decomposition: blocks take their stretches through ten levels, and one block finishes.
#include "common.h"

constexpr float ROOT_HALF = 0.70710678f;

// Details go to their final places in `out`, and each block's last average to `coarse`.
__global__ void haar_levels(const float* signal, float* out, float* coarse) {
  extern __shared__ float level[];
  int t = threadIdx.x, pairs = blockDim.x;
  level[t] = signal[blockIdx.x * 2 * pairs + t];
  level[t + pairs] = signal[blockIdx.x * 2 * pairs + t + pairs];
  for (int stride = 1; pairs > 0; stride *= 2, pairs /= 2) {
    __syncthreads();
    if (t < pairs) {
      float even = level[2 * t * stride], odd = level[(2 * t + 1) * stride];
      out[(gridDim.x + blockIdx.x) * pairs + t] = (even - odd) * ROOT_HALF;
      level[2 * t * stride] = (even + odd) * ROOT_HALF;
    }
  }
  if (t == 0) coarse[blockIdx.x] = level[0];
}

int main(int argc, char** argv) {
  Size size(argc, argv);
  int blocks = size(32, 1024, 2048), n = blocks * 1024;
  Rng rng(304);
  Buffer<float> signal(rng.reals(n, -1, 1)), out(n), coarse(blocks);
  haar_levels<<<blocks, 512, 1024 * sizeof(float)>>>(signal, out, coarse);
  haar_levels<<<1, blocks / 2, blocks * sizeof(float)>>>(coarse, out, out);
  print_reals("coefficients", out.read());
  return 0;
}
