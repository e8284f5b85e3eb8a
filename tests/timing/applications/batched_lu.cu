// Many 32 x 32 linear systems: LU factors in shared memory, then two triangular solves by a warp each.
#include "common.h"

constexpr int N = 32;

// The matrices are stored by column and diagonally dominant, so no pivoting is needed.
__global__ void lu_factor(float* matrices) {
  __shared__ float a[N][N + 1];
  float* matrix = matrices + blockIdx.x * N * N;
  int row = threadIdx.x;
  for (int column = threadIdx.y; column < N; column += blockDim.y) a[row][column] = matrix[column * N + row];
  __syncthreads();
  for (int k = 0; k < N - 1; k++) {
    if (threadIdx.y == 0 && row > k) a[row][k] /= a[k][k];
    __syncthreads();
    if (row > k)
      for (int column = k + 1 + threadIdx.y; column < N; column += blockDim.y) a[row][column] -= a[row][k] * a[k][column];
    __syncthreads();
  }
  for (int column = threadIdx.y; column < N; column += blockDim.y) matrix[column * N + row] = a[row][column];
}

__global__ void lu_solve(const float* factors, float* sides, int systems) {
  int system = blockIdx.x * blockDim.y + threadIdx.y, row = threadIdx.x;
  if (system >= systems) return;
  const float* lu = factors + system * N * N;
  float x = sides[system * N + row];
  for (int k = 0; k < N; k++) {
    float known = __shfl_sync(~0u, x, k);
    if (row > k) x -= lu[k * N + row] * known;
  }
  for (int k = N - 1; k >= 0; k--) {
    if (row == k) x /= lu[k * N + k];
    float known = __shfl_sync(~0u, x, k);
    if (row < k) x -= lu[k * N + row] * known;
  }
  sides[system * N + row] = x;
}

int main(int argc, char** argv) {
  Size size(argc, argv);
  int systems = size(24, 1600, 8000);
  Rng rng(104);
  std::vector<float> entries = rng.reals(systems * N * N, -1, 1);
  for (int i = 0; i < systems * N; i++) entries[i * N + i % N] += N;
  Buffer<float> matrices(entries), sides(rng.reals(systems * N, -10, 10));
  lu_factor<<<systems, dim3(N, 4)>>>(matrices);
  lu_solve<<<ceil_div(systems, 4), dim3(N, 4)>>>(matrices, sides, systems);
  print_reals("solutions", sides.read());
  return 0;
}
