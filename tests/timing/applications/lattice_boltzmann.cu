// D2Q9 lattice Boltzmann flow through scattered obstacles: stream and collide in one kernel, an array per direction.
#include <utility>

#include "common.h"

__global__ void stream_collide(const float* __restrict__ from, float* __restrict__ to, const char* solid, int width, int height, float omega) {
  constexpr int DX[] = {0, 1, 0, -1, 0, 1, -1, -1, 1}, DY[] = {0, 0, 1, 0, -1, 1, 1, -1, -1}, OPPOSITE[] = {0, 3, 4, 1, 2, 7, 8, 5, 6};
  int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y, cell = y * width + x, cells = width * height;
  int columns[] = {(x + 1) % width, x, (x + width - 1) % width}, rows[] = {(y + 1) % height, y, (y + height - 1) % height};
  float f[9], density = 0, u = 0, v = 0;
#pragma unroll
  for (int q = 0; q < 9; q++) {
    f[q] = from[q * cells + rows[DY[q] + 1] * width + columns[DX[q] + 1]];
    density += f[q];
    u += DX[q] * f[q];
    v += DY[q] * f[q];
  }
  if (solid[cell]) {
#pragma unroll
    for (int q = 0; q < 9; q++) to[q * cells + cell] = f[OPPOSITE[q]];
    return;
  }
  u /= density;
  v /= density;
#pragma unroll
  for (int q = 0; q < 9; q++) {
    float weight = q == 0 ? 4.f / 9 : q < 5 ? 1.f / 9 : 1.f / 36, along = 3 * (DX[q] * u + DY[q] * v);
    float equilibrium = weight * density * (1 + along + 0.5f * along * along - 1.5f * (u * u + v * v));
    to[q * cells + cell] = f[q] + omega * (equilibrium - f[q]);
  }
}

int main(int argc, char** argv) {
  Size size(argc, argv);
  int width = size(128, 1024, 2048), height = size(64, 640, 1280);
  Rng rng(108);
  std::vector<char> obstacles(width * height);
  for (char& o : obstacles) o = rng.below(50) == 0;
  Buffer<char> solid(obstacles);
  Buffer<float> even(rng.reals(9 * width * height, 0.09f, 0.13f)), odd(even.count);
  float *from = even, *to = odd;
  for (int step = 0; step < 2; step++) {
    stream_collide<<<dim3(width / 128, height), 128>>>(from, to, solid, width, height, 1.2f);
    std::swap(from, to);
  }
  print_reals("populations", even.read());
  return 0;
}
