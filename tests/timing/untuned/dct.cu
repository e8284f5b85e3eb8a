// JPEG's front end: the 8x8 cosine transform of a grey image, weighted by a quantisation table.
#include "common.h"

__constant__ float basis[8][8];

__device__ void transform(float* line, int stride) {
  float in[8];
  for (int i = 0; i < 8; i++) in[i] = line[i * stride];
#pragma unroll
  for (int f = 0; f < 8; f++) {
    float sum = 0;
    for (int i = 0; i < 4; i++) sum += basis[f][i] * (f % 2 ? in[i] - in[7 - i] : in[i] + in[7 - i]);
    line[f * stride] = sum;
  }
}

// A block has 32 by 32 pixels, and a thread one row and then one column of a square.
__global__ void dct_squares(const uint8_t* image, const float* steps, float* out, int width) {
  __shared__ float tile[32][33];
  int x = threadIdx.x, y = threadIdx.y * 8, at = (blockIdx.y * 32 + y) * width + blockIdx.x * 32 + x;
  for (int i = 0; i < 8; i++) tile[y + i][x] = image[at + i * width] - 128;
  __syncthreads();
  transform(&tile[y + x % 8][x / 8 * 8], 1);
  __syncthreads();
  transform(&tile[y][x], 33);
  for (int i = 0; i < 8; i++) out[at + i * width] = tile[y + i][x] / steps[i * 8 + x % 8];
}

int main(int argc, char** argv) {
  Size size(argc, argv);
  int width = size(256, 2560, 5120), height = size(128, 1440, 2880);
  Rng rng(305);
  float cosines[64];
  std::vector<float> table(64);
  for (int i = 0; i < 64; i++) {
    cosines[i] = (i < 8 ? sqrt(0.125) : 0.5) * cos((2 * (i % 8) + 1) * (i / 8) * M_PI / 16);
    table[i] = 10 + 7 * (i / 8 + i % 8);
  }
  CHECK(cudaMemcpyToSymbol(basis, cosines, sizeof cosines));
  Buffer<uint8_t> image(rng.ints<uint8_t>(width * height, 256));
  Buffer<float> steps(table), out(width * height);
  dct_squares<<<dim3(width / 32, height / 32), dim3(32, 4)>>>(image, steps, out, width);
  print_reals("coefficients", out.read());
  return 0;
}
