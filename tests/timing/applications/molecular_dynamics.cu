// One step of Lennard-Jones dynamics on a shaken lattice: build neighbour lists, sum forces, move the atoms.
#include "common.h"

constexpr int MAX_NEIGHBOURS = 124;

// Lists are stored by position in the list, so that a warp reads them coalesced.
__global__ void list_neighbours(const float4* __restrict__ atoms, int* neighbours, int* counts, int side, float reach2) {
  int i = blockIdx.x * blockDim.x + threadIdx.x, n = side * side * side, count = 0;
  if (i >= n) return;
  int x = i % side, y = i / side % side, z = i / (side * side);
  float4 me = atoms[i];
  for (int c = max(z - 2, 0); c <= min(z + 2, side - 1); c++)
    for (int b = max(y - 2, 0); b <= min(y + 2, side - 1); b++)
      for (int a = max(x - 2, 0); a <= min(x + 2, side - 1); a++) {
        int j = (c * side + b) * side + a;
        float4 other = atoms[j];
        float dx = me.x - other.x, dy = me.y - other.y, dz = me.z - other.z;
        if (j != i && dx * dx + dy * dy + dz * dz < reach2) neighbours[count++ * n + i] = j;
      }
  counts[i] = count;
}

__global__ void pair_forces(const float4* __restrict__ atoms, const int* neighbours, const int* counts, float3* forces, int n, float cutoff2) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  float4 me = atoms[i];
  float3 force = {};
  for (int k = 0; k < counts[i]; k++) {
    float4 other = atoms[neighbours[k * n + i]];
    float dx = me.x - other.x, dy = me.y - other.y, dz = me.z - other.z, r2 = dx * dx + dy * dy + dz * dz;
    if (r2 >= cutoff2) continue;
    float inverse2 = 1 / r2, inverse6 = inverse2 * inverse2 * inverse2, pull = 24 * inverse2 * inverse6 * (2 * inverse6 - 1);
    force = {force.x + pull * dx, force.y + pull * dy, force.z + pull * dz};
  }
  forces[i] = force;
}

__global__ void move_atoms(float4* atoms, float3* velocities, const float3* forces, int n, float dt) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  float4 p = atoms[i];
  float3 v = velocities[i], f = forces[i];
  velocities[i] = v = {v.x + dt * f.x / p.w, v.y + dt * f.y / p.w, v.z + dt * f.z / p.w};
  atoms[i] = {p.x + dt * v.x, p.y + dt * v.y, p.z + dt * v.z, p.w};
}

// Coordinates are multiples of 1/64, so distances are exact and no pair sits on a cutoff by rounding.
int main(int argc, char** argv) {
  Size size(argc, argv);
  int side = size(12, 46, 80), n = side * side * side, blocks = ceil_div(n, 128);
  Rng rng(117);
  auto near = [&](int site) { return (72 * site + rng.below(16)) / 64.0f; };
  std::vector<float4> lattice;
  for (int i = 0; i < n; i++) lattice.push_back({near(i % side), near(i / side % side), near(i / (side * side)), 1.0f + i % 3});
  Buffer<float4> atoms(lattice);
  Buffer<float> velocities(rng.reals(3 * n, -0.1f, 0.1f)), forces(3 * n);
  Buffer<int> neighbours(MAX_NEIGHBOURS * n), counts(n);
  list_neighbours<<<blocks, 128>>>(atoms, neighbours, counts, side, 7.75f);
  pair_forces<<<blocks, 128>>>(atoms, neighbours, counts, (float3*)forces.ptr, n, 6.25f);
  move_atoms<<<blocks, 128>>>(atoms, (float3*)velocities.ptr, (float3*)forces.ptr, n, 0.005f);
  print_ints("neighbours", counts.read());
  print_reals("velocities", velocities.read());
  return 0;
}
