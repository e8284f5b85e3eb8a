// A transformer's elementwise steps in half precision with 16-byte accesses: bias with GELU, then a gated residual.
#include <cuda_fp16.h>

#include "common.h"

struct alignas(16) Pack {
  half2 pair[4];
};

__device__ float gelu(float x) { return 0.5f * x * (1 + tanhf(0.79788456f * (x + 0.044715f * x * x * x))); }

__global__ void bias_gelu(const Pack* in, const Pack* bias, Pack* out, int packs_per_row, int packs) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= packs) return;
  Pack x = in[i], b = bias[i % packs_per_row];
  for (int k = 0; k < 4; k++) {
    float2 v = __half22float2(__hadd2(x.pair[k], b.pair[k]));
    x.pair[k] = __floats2half2_rn(gelu(v.x), gelu(v.y));
  }
  out[i] = x;
}

__global__ void gated_residual(const Pack* __restrict__ value, const Pack* __restrict__ gate, Pack* __restrict__ stream, int packs) {
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < packs; i += gridDim.x * blockDim.x) {
    Pack v = value[i], g = gate[i], s = stream[i];
    for (int k = 0; k < 4; k++) s.pair[k] = __hfma2(v.pair[k], __hmax2(g.pair[k], half2{0, 0}), s.pair[k]);
    stream[i] = s;
  }
}

int main(int argc, char** argv) {
  Size size(argc, argv);
  int tokens = size(32, 2048, 8192), width = 3072, n = tokens * width, packs = n / 8;
  Rng rng(113);
  Buffer<half> stream(rng.reals<half>(n, -2, 2)), gate(rng.reals<half>(n, -1, 1)), bias(rng.reals<half>(width, -1, 1)), hidden(n);
  bias_gelu<<<ceil_div(packs, 256), 256>>>((Pack*)stream.ptr, (Pack*)bias.ptr, (Pack*)hidden.ptr, width / 8, packs);
  gated_residual<<<size(16, 1024, 1024), 256>>>((Pack*)hidden.ptr, (Pack*)gate.ptr, (Pack*)stream.ptr, packs);
  std::vector<half> result = stream.read();
  print_reals("stream", std::vector<float>(result.begin(), result.end()));
  return 0;
}
