// Stable radix sort of words by their low 16 bits, a byte at a time: count per warp, scan, scatter.
#include <utility>

#include "common.h"

constexpr int DIGITS = 256, WARPS = 4, CHUNK = 1024;  // keys per warp

__global__ void count_digits(const unsigned* keys, unsigned* counts, int shift, int chunks) {
  __shared__ unsigned seen[WARPS][DIGITS];
  int lane = threadIdx.x, warp = threadIdx.y, chunk = blockIdx.x * WARPS + warp;
  for (int d = lane; d < DIGITS; d += 32) seen[warp][d] = 0;
  __syncwarp();
  for (int i = lane; i < CHUNK; i += 32) atomicAdd(&seen[warp][keys[chunk * CHUNK + i] >> shift & 255], 1);
  __syncwarp();
  for (int d = lane; d < DIGITS; d += 32) counts[d * chunks + chunk] = seen[warp][d];
}

__device__ unsigned inclusive_sum(unsigned x) {
  for (int step = 1; step < 32; step *= 2) {
    unsigned below = __shfl_up_sync(~0u, x, step);
    if (threadIdx.x >= step) x += below;
  }
  return x;
}

// A warp turns one digit's counts into offsets.
__global__ void scan_digits(unsigned* counts, unsigned* totals, int chunks) {
  int digit = blockIdx.x * WARPS + threadIdx.y;
  unsigned carry = 0;
  for (int i = digit * chunks + threadIdx.x; i < (digit + 1) * chunks; i += 32) {
    unsigned count = counts[i], sum = inclusive_sum(count);
    counts[i] = carry + sum - count;
    carry += __shfl_sync(~0u, sum, 31);
  }
  if (threadIdx.x == 0) totals[digit] = carry;
}

__global__ void scatter_keys(const unsigned* keys, unsigned* sorted, const unsigned* offsets, const unsigned* totals, int shift, int chunks) {
  __shared__ unsigned next[WARPS][DIGITS];
  int lane = threadIdx.x, warp = threadIdx.y, chunk = blockIdx.x * WARPS + warp;
  unsigned carry = 0;
  for (int d = lane; d < DIGITS; d += 32) {
    unsigned sum = inclusive_sum(totals[d]);
    next[warp][d] = carry + sum - totals[d] + offsets[d * chunks + chunk];
    carry += __shfl_sync(~0u, sum, 31);
  }
  for (int i = lane; i < CHUNK; i += 32) {
    unsigned key = keys[chunk * CHUNK + i], digit = key >> shift & 255, peers = ~0u;
    for (int bit = 0; bit < 8; bit++) {
      unsigned set = __ballot_sync(~0u, digit >> bit & 1);
      peers &= digit >> bit & 1 ? set : ~set;
    }
    unsigned rank = __popc(peers & ((1u << lane) - 1));
    __syncwarp();
    sorted[next[warp][digit] + rank] = key;
    __syncwarp();
    if (rank == 0) next[warp][digit] += __popc(peers);
  }
}

int main(int argc, char** argv) {
  Size size(argc, argv);
  int chunks = size(32, 2048, 8192);
  Buffer<unsigned> keys(Rng(105).ints<unsigned>(chunks * CHUNK, ~0u)), spare(keys.count), counts(DIGITS * chunks), totals(DIGITS);
  unsigned *from = keys, *to = spare;
  dim3 block(32, WARPS);
  for (int shift : {0, 8}) {
    count_digits<<<chunks / WARPS, block>>>(from, counts, shift, chunks);
    scan_digits<<<DIGITS / WARPS, block>>>(counts, totals, chunks);
    scatter_keys<<<chunks / WARPS, block>>>(from, to, counts, totals, shift, chunks);
    std::swap(from, to);
  }
  print_ints("sorted", keys.read());
  return 0;
}
