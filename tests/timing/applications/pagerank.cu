// Two PageRank iterations on a graph with skewed degrees. Eight lanes pull each vertex's incoming edges.
#include "common.h"

constexpr int LANES = 8;

__global__ void share_rank(const float* rank, const int* out_degree, float* share, int n) {
  int v = blockIdx.x * blockDim.x + threadIdx.x;
  if (v < n) share[v] = out_degree[v] ? rank[v] / out_degree[v] : 0;
}

__global__ void pull_rank(const int* start, const int* source, const float* __restrict__ share, float* rank, int n, float damping) {
  int v = (blockIdx.x * blockDim.x + threadIdx.x) / LANES, lane = threadIdx.x % LANES;
  float sum = 0;
  for (int e = start[v] + lane; e < start[v + 1]; e += LANES) sum += share[source[e]];
  for (int step = LANES / 2; step; step /= 2) sum += __shfl_down_sync(~0u, sum, step, LANES);
  if (lane == 0) rank[v] = (1 - damping) / n + damping * sum;
}

int main(int argc, char** argv) {
  Size size(argc, argv);
  int n = size(2048, 196608, 1048576);
  Rng rng(111);
  std::vector<int> starts{0}, sources, degrees(n);
  for (int v = 0; v < n; v++) {
    for (int edges = 2 + 2000 / (1 + rng.below(1000)); edges; edges--) {
      sources.push_back(rng.below(1 + rng.below(n)));
      degrees[sources.back()]++;
    }
    starts.push_back(sources.size());
  }
  Buffer<int> start(starts), source(sources), out_degree(degrees);
  Buffer<float> rank(std::vector<float>(n, 1.0f / n)), share(n);
  for (int iteration = 0; iteration < 2; iteration++) {
    share_rank<<<ceil_div(n, 256), 256>>>(rank, out_degree, share, n);
    pull_rank<<<n * LANES / 256, 256>>>(start, source, share, rank, n, 0.85f);
  }
  print_reals("rank", rank.read());
  return 0;
}
