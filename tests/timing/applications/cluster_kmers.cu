// Counts of every 7-letter word of a genome. The 16,384 counters are spread over the shared memory of a four-block cluster.
#include <cooperative_groups.h>

#include "common.h"

constexpr int LETTERS = 7, WORDS = 1 << 2 * LETTERS, BLOCKS = 4, SHARE = WORDS / BLOCKS;

// The genome has 16 letters to an element, and one element of padding.
__global__ void __cluster_dims__(BLOCKS) count_kmers(const unsigned* genome, unsigned* counts, int n) {
  __shared__ unsigned mine[SHARE];
  auto cluster = cooperative_groups::this_cluster();
  for (int i = threadIdx.x; i < SHARE; i += blockDim.x) mine[i] = 0;
  cluster.sync();
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x) {
    unsigned low = genome[i], high = genome[i + 1];
    for (int shift = 0; shift < 32; shift += 2) {
      unsigned word = __funnelshift_r(low, high, shift) % WORDS;
      atomicAdd(cluster.map_shared_rank(mine, word / SHARE) + word % SHARE, 1);
    }
  }
  cluster.sync();
  for (int i = threadIdx.x; i < SHARE; i += blockDim.x)
    if (mine[i]) atomicAdd(counts + cluster.block_rank() * SHARE + i, mine[i]);
}

int main(int argc, char** argv) {
  Size size(argc, argv);
  int n = size(8000, 400000, 2000000);
  Buffer<unsigned> genome(Rng(119).ints<unsigned>(n + 1, ~0u)), counts{std::vector<unsigned>(WORDS)};
  count_kmers<<<size(8, 256, 512), 256>>>(genome, counts, n);
  print_ints("counts", counts.read());
  return 0;
}
