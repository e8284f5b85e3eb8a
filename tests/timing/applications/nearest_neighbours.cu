// Brute-force k nearest neighbours in a point cloud: a thread per query keeps a sorted list by insertion.
#include "common.h"

constexpr int THREADS = 128, MAX_K = 16;

__global__ void k_nearest(const float3* queries, const float3* points, int* neighbours, int count, int k) {
  __shared__ float3 tile[THREADS];
  int q = blockIdx.x * THREADS + threadIdx.x, index[MAX_K];
  float3 query = queries[q];
  float distance[MAX_K], worst = INFINITY;
  for (int i = 0; i < k; i++) distance[i] = INFINITY, index[i] = -1;
  for (int first = 0; first < count; first += THREADS) {
    tile[threadIdx.x] = points[first + threadIdx.x];
    __syncthreads();
    for (int p = 0; p < THREADS; p++) {
      float dx = tile[p].x - query.x, dy = tile[p].y - query.y, dz = tile[p].z - query.z, d = dx * dx + dy * dy + dz * dz;
      if (d >= worst) continue;
      int at = k - 1;
      for (; at > 0 && distance[at - 1] > d; at--) distance[at] = distance[at - 1], index[at] = index[at - 1];
      distance[at] = d, index[at] = first + p;
      worst = distance[k - 1];
    }
    __syncthreads();
  }
  for (int i = 0; i < k; i++) neighbours[q * k + i] = index[i];
}

// Whole coordinates make the distances exact.
int main(int argc, char** argv) {
  Size size(argc, argv);
  int n = size(256, 8192, 32768), count = size(256, 768, 768), k = 6;
  Rng rng(209);
  Buffer<float> queries(rng.ints<float>(3 * n, 1024)), points(rng.ints<float>(3 * count, 1024));
  Buffer<int> neighbours(n * k);
  k_nearest<<<n / THREADS, THREADS>>>((float3*)queries.ptr, (float3*)points.ptr, neighbours, count, k);
  print_ints("neighbours", neighbours.read());
  return 0;
}
