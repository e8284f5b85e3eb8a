// Particle-in-cell on an array of structures: push each particle through a field, then deposit its charge on the grid.
#include "common.h"

constexpr int SIDE = 256;
struct Particle {
  float3 position, velocity;
  float mass;
  int charge, bounces;
};

__device__ int reflect(float& position, float& velocity) {
  if (position >= 0 && position <= SIDE - 2) return 0;
  position = position < 0 ? -position : 2 * (SIDE - 2) - position;
  velocity = -velocity;
  return 1;
}

__global__ void push(Particle* particles, const float2* field, int n, float dt) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  Particle p = particles[i];
  int x = p.position.x, y = p.position.y;
  float u = p.position.x - x, v = p.position.y - y, kick = dt * p.charge / p.mass;
  for (int corner = 0; corner < 4; corner++) {
    float2 e = field[(y + corner / 2) * SIDE + x + corner % 2];
    float share = kick * (corner % 2 ? u : 1 - u) * (corner / 2 ? v : 1 - v);
    p.velocity.x += share * e.x, p.velocity.y += share * e.y;
  }
  p.position = {p.position.x + dt * p.velocity.x, p.position.y + dt * p.velocity.y, p.position.z + dt * p.velocity.z};
  p.bounces += reflect(p.position.x, p.velocity.x) + reflect(p.position.y, p.velocity.y) + reflect(p.position.z, p.velocity.z);
  particles[i] = p;
}

__global__ void deposit(const Particle* particles, float* density, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  const Particle& p = particles[i];
  int x = p.position.x, y = p.position.y, charge = p.charge;
  float u = p.position.x - x, v = p.position.y - y;
  for (int corner = 0; corner < 4; corner++)
    atomicAdd(&density[(y + corner / 2) * SIDE + x + corner % 2], charge * (corner % 2 ? u : 1 - u) * (corner / 2 ? v : 1 - v));
}

int main(int argc, char** argv) {
  Size size(argc, argv);
  int n = size(10000, 600000, 2400000);
  Rng rng(220);
  auto vector_in = [&](float low, float high) { return float3{rng.uniform(low, high), rng.uniform(low, high), rng.uniform(low, high)}; };
  std::vector<Particle> initial(n);
  for (Particle& p : initial) p = {vector_in(0, SIDE - 2), vector_in(-8, 8), rng.uniform(1, 4), 1 + (int)rng.below(3), 0};
  Buffer<Particle> particles(initial);
  Buffer<float> field(rng.reals(2 * SIDE * SIDE, -1, 1)), density(std::vector<float>(SIDE * SIDE));
  push<<<ceil_div(n, 256), 256>>>(particles, (float2*)field.ptr, n, 0.5f);
  deposit<<<ceil_div(n, 256), 256>>>(particles, density, n);
  print_reals("density", density.read());
  return 0;
}
