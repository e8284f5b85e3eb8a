// Speckle-reducing anisotropic diffusion of an ultrasound image: a coefficient per pixel, then the update.
#include "common.h"

struct Slopes {
  float *north, *south, *west, *east;
};

__global__ void diffusion_coefficient(const float* image, Slopes slopes, float* coefficient, int rows, int columns, float speckle) {
  int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y, i = y * columns + x;
  if (x >= columns || y >= rows) return;
  float centre = image[i];
  float n = image[max(y - 1, 0) * columns + x] - centre, s = image[min(y + 1, rows - 1) * columns + x] - centre;
  float w = image[y * columns + max(x - 1, 0)] - centre, e = image[y * columns + min(x + 1, columns - 1)] - centre;
  float gradient = (n * n + s * s + w * w + e * e) / (centre * centre), laplacian = (n + s + w + e) / centre;
  float mean = 1 + 0.25f * laplacian, variation = (0.5f * gradient - laplacian * laplacian / 16) / (mean * mean);
  coefficient[i] = __saturatef(1 / (1 + (variation - speckle) / (speckle * (1 + speckle))));
  slopes.north[i] = n, slopes.south[i] = s, slopes.west[i] = w, slopes.east[i] = e;
}

__global__ void diffuse(float* image, Slopes slopes, const float* coefficient, int rows, int columns, float lambda) {
  int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y, i = y * columns + x;
  if (x >= columns || y >= rows) return;
  float below = coefficient[min(y + 1, rows - 1) * columns + x], right = coefficient[y * columns + min(x + 1, columns - 1)];
  image[i] += 0.25 * lambda * (coefficient[i] * (slopes.north[i] + slopes.west[i]) + below * slopes.south[i] + right * slopes.east[i]);
}

int main(int argc, char** argv) {
  Size size(argc, argv);
  int rows = size(100, 1004, 2008), columns = size(120, 916, 1832), n = rows * columns;
  Rng rng(204);
  Buffer<float> image(rng.reals(n, 1, 2.7f)), north(n), south(n), west(n), east(n), coefficient(n);
  dim3 grid(ceil_div(columns, 16), ceil_div(rows, 16)), block(16, 16);
  diffusion_coefficient<<<grid, block>>>(image, {north, south, west, east}, coefficient, rows, columns, 0.07f);
  diffuse<<<grid, block>>>(image, {north, south, west, east}, coefficient, rows, columns, 0.5f);
  print_reals("image", image.read());
  return 0;
}
