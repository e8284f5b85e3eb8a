// An embedding bag, forwards and backwards: gather and sum rows of a table, then scatter-add gradients with atomics.
#include "common.h"

constexpr int WIDTH = 128;

__global__ void bag_forward(const float4* __restrict__ table, const int* ids, const int* start, float4* pooled) {
  int bag = blockIdx.x * blockDim.y + threadIdx.y;
  float4 sum = {};
  for (int i = start[bag]; i < start[bag + 1]; i++) {
    float4 row = table[(size_t)ids[i] * (WIDTH / 4) + threadIdx.x];
    sum = {sum.x + row.x, sum.y + row.y, sum.z + row.z, sum.w + row.w};
  }
  pooled[bag * (WIDTH / 4) + threadIdx.x] = sum;
}

__global__ void bag_backward(float* table, const int* ids, const int* start, const float* gradient, float rate) {
  int bag = blockIdx.x;
  float change = -rate * gradient[bag * WIDTH + threadIdx.x];
  for (int i = start[bag]; i < start[bag + 1]; i++) atomicAdd(&table[(size_t)ids[i] * WIDTH + threadIdx.x], change);
}

// The values are small whole numbers, so the order of the atomics does not change the sums.
int main(int argc, char** argv) {
  Size size(argc, argv);
  int rows = size(2000, 100000, 400000), bags = size(128, 8192, 32768);
  Rng rng(114);
  std::vector<int> starts{0}, chosen;
  for (int bag = 0; bag < bags; bag++) {
    for (int count = 4 + rng.below(32); count; count--) chosen.push_back(rng.below(1 + rng.below(1 + rng.below(rows))));
    starts.push_back(chosen.size());
  }
  Buffer<int> ids(chosen), start(starts);
  Buffer<float> table(rng.ints<float>(rows * WIDTH, 16)), pooled(bags * WIDTH);
  bag_forward<<<bags / 8, dim3(WIDTH / 4, 8)>>>((float4*)table.ptr, ids, start, (float4*)pooled.ptr);
  bag_backward<<<bags, WIDTH>>>(table, ids, start, pooled, 0.125f);
  print_reals("pooled", pooled.read());
  print_reals("table", table.read());
  return 0;
}
