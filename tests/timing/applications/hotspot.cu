// A chip's temperature from its power map: several time steps per launch, on overlapping tiles that shrink at each.
#include "common.h"

constexpr int TILE = 16, STEPS = 2, INNER = TILE - 2 * STEPS;

__global__ void heat_steps(const float* power, const float* before, float* after, int n, float rate, float rx, float ry, float rz) {
  __shared__ float heat[TILE][TILE], next[TILE][TILE];
  int tx = threadIdx.x, ty = threadIdx.y, x = blockIdx.x * INNER - STEPS + tx, y = blockIdx.y * INNER - STEPS + ty;
  bool live = x >= 0 && x < n && y >= 0 && y < n;
  float watts = live ? power[y * n + x] : 0;
  if (live) heat[ty][tx] = before[y * n + x];
  int west = tx - (x > 0), east = tx + (x < n - 1), north = ty - (y > 0), south = ty + (y < n - 1);
  for (int step = 1; step <= STEPS; step++) {
    __syncthreads();
    live = live && min(tx, ty) >= step && max(tx, ty) < TILE - step;
    if (live) {
      float t = heat[ty][tx];
      next[ty][tx] = t + rate * (watts + (heat[north][tx] + heat[south][tx] - 2 * t) / ry +
                                 (heat[ty][west] + heat[ty][east] - 2 * t) / rx + (80 - t) / rz);
    }
    __syncthreads();
    if (live) heat[ty][tx] = next[ty][tx];
  }
  if (live) after[y * n + x] = heat[ty][tx];
}

int main(int argc, char** argv) {
  Size size(argc, argv);
  int n = size(96, 512, 1024);
  Rng rng(203);
  Buffer<float> power(rng.reals(n * n, 0, 5)), even(rng.reals(n * n, 50, 95)), odd(n * n);
  dim3 grid(ceil_div(n, INNER), ceil_div(n, INNER)), block(TILE, TILE);
  heat_steps<<<grid, block>>>(power, even, odd, n, 0.3f, 2.5f, 3.5f, 40);
  heat_steps<<<grid, block>>>(power, odd, even, n, 0.3f, 2.5f, 3.5f, 40);
  print_reals("temperature", even.read());
  return 0;
}
