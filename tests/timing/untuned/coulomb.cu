// The electrostatic potential on a plane, summed directly over atoms in constant memory, four points to a thread.
#include "common.h"

constexpr int MAX_ATOMS = 400, POINTS = 4;
__constant__ float4 atoms[MAX_ATOMS];  // x, y, squared height above the plane, charge

__global__ void potential_map(float* potential, int count, int width, float spacing) {
  int x = blockIdx.x * blockDim.x * POINTS + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  float sum[POINTS] = {};
  for (int a = 0; a < count; a++) {
    float dy = y * spacing - atoms[a].y, rest = dy * dy + atoms[a].z;
    for (int p = 0; p < POINTS; p++) {
      float dx = (x + p * blockDim.x) * spacing - atoms[a].x;
      sum[p] += atoms[a].w * rsqrtf(dx * dx + rest);
    }
  }
  for (int p = 0; p < POINTS; p++) potential[y * width + x + p * blockDim.x] += sum[p];
}

int main(int argc, char** argv) {
  Size size(argc, argv);
  int side = size(128, 384, 768), count = size(50, 160, MAX_ATOMS);
  Rng rng(303);
  std::vector<float4> molecule(count);
  for (float4& a : molecule) a = {rng.uniform(0, side * 0.1f), rng.uniform(0, side * 0.1f), rng.uniform(0.5f, 90), rng.uniform(-1, 1)};
  CHECK(cudaMemcpyToSymbol(atoms, molecule.data(), count * sizeof(float4)));
  Buffer<float> potential(std::vector<float>(side * side));
  potential_map<<<dim3(side / 16 / POINTS, side / 8), dim3(16, 8)>>>(potential, count, side, 0.1f);
  print_reals("potential", potential.read());
  return 0;
}
