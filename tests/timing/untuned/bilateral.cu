// An edge-preserving bilateral filter of a colour image.
#include "common.h"

__device__ float3 colour(uchar4 pixel) { return {pixel.x / 255.0f, pixel.y / 255.0f, pixel.z / 255.0f}; }

__global__ void bilateral(const uchar4* image, float* out, int width, int height, int radius, float by_distance, float by_colour) {
  int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x >= width || y >= height) return;
  float3 centre = colour(image[y * width + x]), sum = {};
  float total = 0;
  for (int dy = -radius; dy <= radius; dy++)
    for (int dx = -radius; dx <= radius; dx++) {
      float3 c = colour(image[min(max(y + dy, 0), height - 1) * width + min(max(x + dx, 0), width - 1)]);
      float r = c.x - centre.x, g = c.y - centre.y, b = c.z - centre.z;
      float weight = __expf(-by_distance * (dx * dx + dy * dy) - by_colour * (r * r + g * g + b * b));
      sum.x += weight * c.x, sum.y += weight * c.y, sum.z += weight * c.z;
      total += weight;
    }
  ((float3*)out)[y * width + x] = {sum.x / total, sum.y / total, sum.z / total};
}

int main(int argc, char** argv) {
  Size size(argc, argv);
  int width = size(72, 400, 960), height = size(48, 300, 540);
  Rng rng(316);
  Buffer<uint8_t> image(rng.ints<uint8_t>(width * height * 4, 256));
  Buffer<float> out(width * height * 3);
  bilateral<<<dim3(ceil_div(width, 16), ceil_div(height, 16)), dim3(16, 16)>>>((uchar4*)image.ptr, out, width, height, 2, 0.125f, 4);
  print_reals("image", out.read());
  return 0;
}
