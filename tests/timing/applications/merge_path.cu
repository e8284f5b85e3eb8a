// Merges two sorted arrays by merge path: binary searches cut the output into tiles, and each tile among its threads.
#include "common.h"

constexpr int THREADS = 128, ITEMS = 7, TILE = THREADS * ITEMS;

// How many of the first `diagonal` merged keys come from `a`.
__device__ int crossing(const int* a, int a_count, const int* b, int b_count, int diagonal) {
  int low = max(0, diagonal - b_count), high = min(diagonal, a_count);
  while (low < high) {
    int middle = (low + high) / 2;
    if (a[middle] <= b[diagonal - 1 - middle]) low = middle + 1;
    else high = middle;
  }
  return low;
}

__global__ void find_cuts(const int* a, const int* b, int n, int* cuts, int tiles) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i <= tiles) cuts[i] = crossing(a, n, b, n, i * TILE);
}

__global__ void merge_tiles(const int* a, const int* b, const int* cuts, int* merged) {
  __shared__ int keys[TILE];
  int t = threadIdx.x, a_first = cuts[blockIdx.x], a_count = cuts[blockIdx.x + 1] - a_first, b_first = blockIdx.x * TILE - a_first;
  for (int i = t; i < TILE; i += THREADS) keys[i] = i < a_count ? a[a_first + i] : b[b_first + i - a_count];
  __syncthreads();
  int p = crossing(keys, a_count, keys + a_count, TILE - a_count, t * ITEMS), q = a_count + t * ITEMS - p, mine[ITEMS];
  for (int i = 0; i < ITEMS; i++) mine[i] = q == TILE || (p < a_count && keys[p] <= keys[q]) ? keys[p++] : keys[q++];
  __syncthreads();
  for (int i = 0; i < ITEMS; i++) keys[t * ITEMS + i] = mine[i];
  __syncthreads();
  for (int i = t; i < TILE; i += THREADS) merged[blockIdx.x * TILE + i] = keys[i];
}

static std::vector<int> ascending(Rng& rng, int n) {
  std::vector<int> v = rng.ints(n, 200);
  for (int i = 1; i < n; i++) v[i] += v[i - 1];
  return v;
}

int main(int argc, char** argv) {
  Size size(argc, argv);
  int tiles = size(32, 3000, 12000), n = tiles * TILE / 2;
  Rng rng(211);
  Buffer<int> a(ascending(rng, n)), b(ascending(rng, n)), cuts(tiles + 1), merged(2 * n);
  find_cuts<<<ceil_div(tiles + 1, 64), 64>>>(a, b, n, cuts, tiles);
  merge_tiles<<<tiles, THREADS>>>(a, b, cuts, merged);
  print_ints("merged", merged.read());
  return 0;
}
