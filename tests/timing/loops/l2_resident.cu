// A five-point blur back and forth between two 6 MB images, which stay in L2.
#include <utility>

#include "stopwatch.h"

__global__ void blur(const float* __restrict__ in, float* __restrict__ out, int width, int height) {
  int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x < 1 || y < 1 || x >= width - 1 || y >= height - 1) return;
  int i = y * width + x;
  out[i] = 0.6f * in[i] + 0.1f * (in[i - 1] + in[i + 1] + in[i - width] + in[i + width]);
}

int main() {
  int width = 1536, height = 1024;
  std::vector<float> image = Rng(2).reals(width * height, 0, 1);
  Buffer<float> even(image), odd(image);
  float *from = even, *to = odd;
  time_loop(2, 10, [&] {
    blur<<<dim3(width / 64, height / 4), dim3(64, 4)>>>(from, to, width, height);
    std::swap(from, to);
  });
  print_reals("image", even.read());
  return 0;
}
