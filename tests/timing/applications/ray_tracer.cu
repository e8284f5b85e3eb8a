// Whitted ray tracing of spheres in constant memory. Misses, shadows and mirrors make the warps diverge.
#include "common.h"

constexpr int SPHERES = 24, BOUNCES = 4;
struct Sphere {
  float3 centre;
  float radius, albedo, mirror;
};
__constant__ Sphere scene[SPHERES];

__device__ float3 operator+(float3 a, float3 b) { return {a.x + b.x, a.y + b.y, a.z + b.z}; }
__device__ float3 operator-(float3 a, float3 b) { return {a.x - b.x, a.y - b.y, a.z - b.z}; }
__device__ float3 operator*(float3 a, float s) { return {a.x * s, a.y * s, a.z * s}; }
__device__ float dot(float3 a, float3 b) { return a.x * b.x + a.y * b.y + a.z * b.z; }
__device__ float3 unit(float3 a) { return a * rsqrtf(dot(a, a)); }

// The nearest sphere on a ray, or -1.
__device__ int nearest_hit(float3 origin, float3 direction, float& distance) {
  int hit = -1;
  distance = 1e30f;
  for (int s = 0; s < SPHERES; s++) {
    float3 offset = scene[s].centre - origin;
    float along = dot(offset, direction), inside = along * along - dot(offset, offset) + scene[s].radius * scene[s].radius;
    if (inside <= 0) continue;
    float t = along - sqrtf(inside);
    if (t > 1e-2f && t < distance) distance = t, hit = s;
  }
  return hit;
}

__global__ void trace_rays(float* image, int width, int height) {
  int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  float3 origin = {0, 0, 0}, direction = unit({(x - 0.5f * width) / height, (y - 0.5f * height) / height, 1}), sun = unit({1, 2, -2});
  float light = 0, weight = 1, distance;
  for (int bounce = 0; bounce < BOUNCES && weight > 0; bounce++) {
    int hit = nearest_hit(origin, direction, distance);
    if (hit < 0) {
      light += weight * (0.4f + 0.3f * direction.y);
      break;
    }
    Sphere sphere = scene[hit];
    origin = origin + direction * distance;
    float3 normal = unit(origin - sphere.centre);
    direction = direction - normal * (2 * dot(direction, normal));
    float facing = dot(normal, sun);
    if (facing > 0 && nearest_hit(origin, sun, distance) < 0)
      light += weight * (sphere.albedo * facing + powf(fmaxf(dot(direction, sun), 0), 20));
    weight *= sphere.mirror;
  }
  image[y * width + x] = light;
}

int main(int argc, char** argv) {
  Size size(argc, argv);
  int width = size(96, 640, 1600), height = size(64, 480, 1200);
  Rng rng(109);
  std::vector<Sphere> spheres(SPHERES);
  for (Sphere& s : spheres)
    s = {{rng.uniform(-6, 6), rng.uniform(-4, 4), rng.uniform(8, 14)}, rng.uniform(0.5f, 1.4f), rng.uniform(0.2f, 1), 0.4f * rng.below(3)};
  CHECK(cudaMemcpyToSymbol(scene, spheres.data(), sizeof scene));
  Buffer<float> image(width * height);
  trace_rays<<<dim3(width / 16, height / 8), dim3(16, 8)>>>(image, width, height);
  // Rounding may move a pixel across an edge, so only the sums of bands are compared.
  std::vector<float> pixels = image.read();
  std::vector<double> bands(4);
  for (size_t i = 0; i < pixels.size(); i++) bands[i * 4 / pixels.size()] += pixels[i];
  printf("bands: ~%.6e ~%.6e ~%.6e ~%.6e\n", bands[0], bands[1], bands[2], bands[3]);
  return 0;
}
