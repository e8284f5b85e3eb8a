// Top-k routing with CUB: a block sorts a row's scores with their indices, and scans the best for their running total.
#include <cub/block/block_load.cuh>
#include <cub/block/block_radix_sort.cuh>
#include <cub/block/block_scan.cuh>

#include "common.h"

constexpr int THREADS = 128, ITEMS = 8, ROW = THREADS * ITEMS;

// Keeps one score for each thread.
__global__ void __launch_bounds__(THREADS) top_k(const float* scores, int* best, float* running_total) {
  using Load = cub::BlockLoad<float, THREADS, ITEMS, cub::BLOCK_LOAD_WARP_TRANSPOSE>;
  using Sort = cub::BlockRadixSort<float, THREADS, ITEMS, int>;
  using Scan = cub::BlockScan<float, THREADS>;
  __shared__ union {
    Load::TempStorage load;
    Sort::TempStorage sort;
    Scan::TempStorage scan;
  } storage;
  float score[ITEMS], total;
  int index[ITEMS], at = blockIdx.x * THREADS + threadIdx.x;
  Load(storage.load).Load(scores + blockIdx.x * ROW, score);
  for (int i = 0; i < ITEMS; i++) index[i] = threadIdx.x * ITEMS + i;
  __syncthreads();
  Sort(storage.sort).SortDescendingBlockedToStriped(score, index);
  __syncthreads();
  Scan(storage.scan).InclusiveSum(score[0], total);
  best[at] = index[0], running_total[at] = total;
}

int main(int argc, char** argv) {
  Size size(argc, argv);
  int rows = size(12, 600, 2400);
  Rng rng(219);
  Buffer<float> scores(rng.reals(rows * ROW, 0, 1)), running_total(rows * THREADS);
  Buffer<int> best(rows * THREADS);
  top_k<<<rows, THREADS>>>(scores, best, running_total);
  print_ints("best", best.read());
  print_reals("running total", running_total.read());
  return 0;
}
