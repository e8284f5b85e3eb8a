// The cheapest path down a grid by dynamic programming: many rows per launch, on strips that overlap.
#include "common.h"

constexpr int THREADS = 256;

__global__ void descend(const int* wall, const int* before, int* after, int columns, int rows) {
  __shared__ int cost[THREADS];
  int t = threadIdx.x, x = blockIdx.x * (THREADS - 2 * rows) - rows + t, best = 0;
  bool live = x >= 0 && x < columns;
  int left = t - (x > 0), right = t + (x < columns - 1);
  if (live) cost[t] = before[x];
  for (int row = 0; row < rows; row++) {
    __syncthreads();
    live = live && t > row && t < THREADS - 1 - row;
    if (live) best = min(min(cost[left], cost[t]), cost[right]) + wall[row * columns + x];
    __syncthreads();
    if (live) cost[t] = best;
  }
  if (live) after[x] = best;
}

int main(int argc, char** argv) {
  Size size(argc, argv);
  int columns = size(2000, 100000, 400000), rows = size(10, 20, 20), blocks = ceil_div(columns, THREADS - 2 * rows);
  Rng rng(206);
  Buffer<int> wall(rng.ints(3 * rows * columns, 10)), even(rng.ints(columns, 10)), odd(columns);
  for (int band = 0; band < 3; band++)
    descend<<<blocks, THREADS>>>(wall + band * rows * columns, band % 2 ? odd : even, band % 2 ? even : odd, columns, rows);
  print_ints("cost", odd.read());
  return 0;
}
