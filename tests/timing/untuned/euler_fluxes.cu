// A finite-volume step of the Euler equations on an unstructured mesh of tetrahedra, with Rusanov's flux.
#include "common.h"

constexpr int VARIABLES = 5, FACES = 4;  // density, three momenta and energy
constexpr float GAMMA = 1.4f;

struct Gas {
  float u[VARIABLES], pressure, sound;
  __device__ Gas(const float* state, int cell, int n) {
    for (int v = 0; v < VARIABLES; v++) u[v] = state[v * n + cell];
    pressure = (GAMMA - 1) * (u[4] - 0.5f * (u[1] * u[1] + u[2] * u[2] + u[3] * u[3]) / u[0]);
    sound = sqrtf(GAMMA * pressure / u[0]);
  }
  // Adds half of the flux through a face, and returns the speed across it.
  __device__ float add_flux(float* flux, const float* normal) const {
    float speed = (u[1] * normal[0] + u[2] * normal[1] + u[3] * normal[2]) / u[0];
    flux[0] += 0.5f * speed * u[0];
    for (int d = 0; d < 3; d++) flux[1 + d] += 0.5f * (speed * u[1 + d] + pressure * normal[d]);
    flux[4] += 0.5f * speed * (u[4] + pressure);
    return fabsf(speed);
  }
};

__global__ void sum_fluxes(const float* state, const int* neighbours, const float* normals, float* fluxes, int n) {
  int cell = blockIdx.x * blockDim.x + threadIdx.x;
  if (cell >= n) return;
  Gas own(state, cell, n);
  float flux[VARIABLES] = {};
  for (int face = 0; face < FACES; face++) {
    int across = neighbours[face * n + cell];
    float normal[3];
    for (int d = 0; d < 3; d++) normal[d] = normals[(face * 3 + d) * n + cell];
    if (across < 0) {  // a wall
      for (int d = 0; d < 3; d++) flux[1 + d] += own.pressure * normal[d];
      continue;
    }
    Gas other(state, across, n);
    float area = sqrtf(normal[0] * normal[0] + normal[1] * normal[1] + normal[2] * normal[2]);
    float wave = fmaxf(own.add_flux(flux, normal) + own.sound * area, other.add_flux(flux, normal) + other.sound * area);
    for (int v = 0; v < VARIABLES; v++) flux[v] += 0.5f * wave * (own.u[v] - other.u[v]);
  }
  for (int v = 0; v < VARIABLES; v++) fluxes[v * n + cell] = flux[v];
}

__global__ void advance_cells(float* state, const float* fluxes, const float* volumes, float dt, int n) {
  int cell = blockIdx.x * blockDim.x + threadIdx.x;
  if (cell >= n) return;
  float factor = dt / volumes[cell];
  for (int v = 0; v < VARIABLES; v++) state[v * n + cell] -= factor * fluxes[v * n + cell];
}

int main(int argc, char** argv) {
  Size size(argc, argv);
  int n = size(4000, 230000, 1000000);
  Rng rng(309);
  std::vector<float> start = rng.reals(VARIABLES * n, -0.3f, 0.3f);
  for (int i = 0; i < n; i++) start[i] += 1.2f, start[4 * n + i] += 2.5f;
  std::vector<int> mesh(FACES * n);
  for (int i = 0; i < FACES * n; i++) {
    int reach = 4 << 3 * (i / n), across = i % n + (int)rng.below(2 * reach) - reach;
    mesh[i] = across >= n || rng.below(50) == 0 ? -1 : across;
  }
  Buffer<int> neighbours(mesh);
  Buffer<float> state(start), normals(rng.reals(FACES * 3 * n, -1, 1)), volumes(rng.reals(n, 0.5f, 2)), fluxes(VARIABLES * n);
  sum_fluxes<<<ceil_div(n, 192), 192>>>(state, neighbours, normals, fluxes, n);
  advance_cells<<<ceil_div(n, 192), 192>>>(state, fluxes, volumes, 0.05f, n);
  print_reals("state", state.read());
  return 0;
}
