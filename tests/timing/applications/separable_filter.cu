// A nine-tap Gaussian blur of a grey image in fixed point: rows through shared memory, then columns four pixels at a time.
#include "common.h"

constexpr int RADIUS = 4, SPAN = 128;
__constant__ int taps[2 * RADIUS + 1] = {1, 8, 28, 56, 70, 56, 28, 8, 1};

__global__ void blur_rows(const uint8_t* in, uint8_t* out, int width) {
  __shared__ uint8_t line[SPAN + 2 * RADIUS];
  int first = blockIdx.x * SPAN, row = blockIdx.y * width, sum = 128;
  for (int i = threadIdx.x; i < SPAN + 2 * RADIUS; i += SPAN) line[i] = in[row + min(max(first + i - RADIUS, 0), width - 1)];
  __syncthreads();
  for (int i = 0; i <= 2 * RADIUS; i++) sum += taps[i] * line[threadIdx.x + i];
  out[row + first + threadIdx.x] = sum >> 8;
}

__global__ void blur_columns(const uchar4* __restrict__ in, uchar4* out, int quads, int height) {
  int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  int4 sum = {128, 128, 128, 128};
  for (int i = 0; i <= 2 * RADIUS; i++) {
    uchar4 p = in[min(max(y + i - RADIUS, 0), height - 1) * quads + x];
    sum = {sum.x + taps[i] * p.x, sum.y + taps[i] * p.y, sum.z + taps[i] * p.z, sum.w + taps[i] * p.w};
  }
  out[y * quads + x] = make_uchar4(sum.x >> 8, sum.y >> 8, sum.z >> 8, sum.w >> 8);
}

int main(int argc, char** argv) {
  Size size(argc, argv);
  int width = size(256, 1920, 3840), height = size(144, 1080, 2160);
  Rng rng(213);
  Buffer<uint8_t> image(rng.ints<uint8_t>(width * height, 256)), across(width * height);
  blur_rows<<<dim3(width / SPAN, height), SPAN>>>(image, across, width);
  blur_columns<<<dim3(width / 128, height / 8), dim3(32, 8)>>>((uchar4*)across.ptr, (uchar4*)image.ptr, width / 4, height);
  print_ints("blurred", image.read());
  return 0;
}
