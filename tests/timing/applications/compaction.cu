// A database filter by stable stream compaction: count each block's matches, scan the counts, place rows with ballots.
#include "common.h"

constexpr int THREADS = 512;

__device__ bool matches(const int* price, const uint8_t* discount, int i, int n) { return i < n && price[i] < 600 && discount[i] >= 4; }

__device__ int warp_scan(int value) {
  for (int span = 1; span < 32; span *= 2) {
    int below = __shfl_up_sync(~0u, value, span);
    if (threadIdx.x % 32 >= span) value += below;
  }
  return value;
}

__global__ void count_matches(const int* price, const uint8_t* discount, int* counts, int n) {
  int count = __syncthreads_count(matches(price, discount, blockIdx.x * THREADS + threadIdx.x, n));
  if (threadIdx.x == 0) counts[blockIdx.x] = count;
}

// One warp turns the counts into where each block's rows end.
__global__ void accumulate_counts(int* counts, int blocks) {
  for (int i = threadIdx.x, total = 0; i < blocks; i += 32) {
    counts[i] = total += warp_scan(counts[i]);
    total = __shfl_sync(~0u, total, 31);
  }
}

__global__ void place_matches(const int* price, const uint8_t* discount, const int* ends, int* rows, int* revenue, int n) {
  __shared__ int starts[32];
  int i = blockIdx.x * THREADS + threadIdx.x, lane = threadIdx.x % 32, warp = threadIdx.x / 32;
  bool keep = matches(price, discount, i, n);
  unsigned votes = __ballot_sync(~0u, keep);
  if (lane == 0) starts[warp] = __popc(votes);
  __syncthreads();
  if (warp == 0) {
    int count = lane < THREADS / 32 ? starts[lane] : 0;
    starts[lane] = warp_scan(count) - count + (blockIdx.x ? ends[blockIdx.x - 1] : 0);
  }
  __syncthreads();
  if (!keep) return;
  int at = starts[warp] + __popc(votes & ((1u << lane) - 1));
  rows[at] = i, revenue[at] = price[i] * discount[i];
}

int main(int argc, char** argv) {
  Size size(argc, argv);
  int blocks = size(64, 4096, 16384), n = blocks * THREADS - 77;
  Rng rng(210);
  Buffer<int> price(rng.ints(n, 1000)), counts(blocks), rows(n), revenue(n);
  Buffer<uint8_t> discount(rng.ints<uint8_t>(n, 11));
  count_matches<<<blocks, THREADS>>>(price, discount, counts, n);
  accumulate_counts<<<1, 32>>>(counts, blocks);
  place_matches<<<blocks, THREADS>>>(price, discount, counts, rows, revenue, n);
  int kept = counts.read().back();
  print_ints("rows", rows.read(kept));
  print_ints("revenue", revenue.read(kept));
  return 0;
}
