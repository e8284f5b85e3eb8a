// An Asian option priced by Monte Carlo: Philox random numbers, Box-Muller normals and a sum per block.
#include "common.h"

constexpr int THREADS = 128;

__device__ uint4 philox(uint4 c, uint2 key) {
  for (int round = 0; round < 10; round++) {
    c = {__umulhi(0xcd9e8d57, c.z) ^ c.y ^ key.x, 0xcd9e8d57 * c.z, __umulhi(0xd2511f53, c.x) ^ c.w ^ key.y, 0xd2511f53 * c.x};
    key = {key.x + 0x9e3779b9, key.y + 0xbb67ae85};
  }
  return c;
}

__device__ float2 normals(unsigned a, unsigned b) {
  float radius = sqrtf(-2 * logf(((a >> 8) + 1) * 0x1p-24f)), sine, cosine;
  __sincosf((int)b * (3.14159265f * 0x1p-31f), &sine, &cosine);
  return {radius * cosine, radius * sine};
}

__global__ void asian_paths(float* payoffs, uint2 seed, int steps, float spot, float strike, float drift, float shock) {
  __shared__ float partial[THREADS / 32];
  unsigned path = blockIdx.x * THREADS + threadIdx.x;
  float price = spot, total = 0;
  for (unsigned step = 0; step < steps; step += 4) {
    uint4 bits = philox({path, step, 0, 0}, seed);
    float2 first = normals(bits.x, bits.y), second = normals(bits.z, bits.w);
    float draws[] = {first.x, first.y, second.x, second.y};
    for (float z : draws) total += price *= __expf(drift + shock * z);
  }
  float payoff = fmaxf(total / steps - strike, 0);
  for (int step = 16; step; step /= 2) payoff += __shfl_down_sync(~0u, payoff, step);
  if (threadIdx.x % 32 == 0) partial[threadIdx.x / 32] = payoff;
  __syncthreads();
  if (threadIdx.x == 0) payoffs[blockIdx.x] = (partial[0] + partial[1] + partial[2] + partial[3]) / THREADS;
}

int main(int argc, char** argv) {
  Size size(argc, argv);
  int blocks = size(20, 1024, 4096), steps = size(32, 64, 96);
  Buffer<float> payoffs(blocks);
  asian_paths<<<blocks, THREADS>>>(payoffs, {107, 1}, steps, 100, 95, 0.01f / steps, 0.3f / sqrtf(steps));
  print_reals("payoffs", payoffs.read());
  return 0;
}
