// A transformer's bfloat16 glue: residual addition fused with RMS norm, then rotary position embedding of each head.
#include <cuda_bf16.h>

#include "common.h"

using bf16 = __nv_bfloat16;
constexpr int WIDTH = 2048, HEAD = 128, THREADS = WIDTH / 8;
struct alignas(16) Pack {
  __nv_bfloat162 pair[4];
};

__device__ float warp_sum(float x) {
  for (int span = 16; span; span /= 2) x += __shfl_xor_sync(~0u, x, span);
  return x;
}

__global__ void add_rms_norm(Pack* hidden, Pack* residual, const Pack* weight) {
  __shared__ float partial[THREADS / 32];
  int i = blockIdx.x * THREADS + threadIdx.x, lane = threadIdx.x % 32;
  Pack x = hidden[i], r = residual[i], w = weight[threadIdx.x];
  float squares = 0;
  for (int j = 0; j < 4; j++) {
    r.pair[j] = __hadd2(x.pair[j], r.pair[j]);
    float2 v = __bfloat1622float2(r.pair[j]);
    squares += v.x * v.x + v.y * v.y;
  }
  residual[i] = r;
  squares = warp_sum(squares);
  if (lane == 0) partial[threadIdx.x / 32] = squares;
  __syncthreads();
  float scale = rsqrtf(warp_sum(lane < THREADS / 32 ? partial[lane] : 0) / WIDTH + 1e-6f);
  for (int j = 0; j < 4; j++) {
    float2 v = __bfloat1622float2(r.pair[j]);
    x.pair[j] = __hmul2(__floats2bfloat162_rn(v.x * scale, v.y * scale), w.pair[j]);
  }
  hidden[i] = x;
}

__global__ void rotary_embedding(bf16* hidden, const int* position) {
  for (int i = threadIdx.x; i < WIDTH / 2; i += blockDim.x) {
    int d = i % (HEAD / 2);
    bf16* x = hidden + blockIdx.x * WIDTH + i / (HEAD / 2) * HEAD + d;
    float sine, cosine, first = x[0], second = x[HEAD / 2];
    sincosf(position[blockIdx.x] * exp2f(-13.287712f * d / (HEAD / 2)), &sine, &cosine);  // the base is 10,000
    x[0] = first * cosine - second * sine;
    x[HEAD / 2] = second * cosine + first * sine;
  }
}

int main(int argc, char** argv) {
  Size size(argc, argv);
  int tokens = size(32, 1536, 6144);
  Rng rng(217);
  Buffer<bf16> hidden(rng.reals<bf16>(tokens * WIDTH, -1, 1)), residual(rng.reals<bf16>(tokens * WIDTH, -2, 2));
  Buffer<bf16> weight(rng.reals<bf16>(WIDTH, 0.5f, 1.5f));
  Buffer<int> position(rng.ints(tokens, 512));
  add_rms_norm<<<tokens, THREADS>>>((Pack*)hidden.ptr, (Pack*)residual.ptr, (Pack*)weight.ptr);
  rotary_embedding<<<tokens, 512>>>(hidden, position);
  print_reals("hidden", hidden.read());
  return 0;
}
