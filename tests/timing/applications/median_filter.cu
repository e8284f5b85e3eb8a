// A median filter on bytes. Each thread insertion-sorts its window in an array that lives in local memory.
#include "common.h"

constexpr int MAX_RADIUS = 3;

__global__ void window_median(const unsigned char* in, unsigned char* out, int width, int height, int radius) {
  int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x >= width || y >= height) return;
  int window[(2 * MAX_RADIUS + 1) * (2 * MAX_RADIUS + 1)], count = 0;
  for (int dy = -radius; dy <= radius; dy++)
    for (int dx = -radius; dx <= radius; dx++) {
      int value = in[min(max(y + dy, 0), height - 1) * width + min(max(x + dx, 0), width - 1)], at = count++;
      for (; at > 0 && window[at - 1] > value; at--) window[at] = window[at - 1];
      window[at] = value;
    }
  out[y * width + x] = window[count / 2];
}

int main(int argc, char** argv) {
  Size size(argc, argv);
  int width = size(60, 500, 1000), height = size(40, 300, 750);
  Buffer<unsigned char> in(Rng(116).ints<unsigned char>(width * height, 256)), out(in.count);
  window_median<<<dim3(ceil_div(width, 16), ceil_div(height, 16)), dim3(16, 16)>>>(in, out, width, height, 2);
  print_ints("filtered", out.read());
  return 0;
}
