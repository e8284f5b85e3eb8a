// A frame's round trip: 4 MB up from pinned memory, a kernel, and 1 MB back.
#include "stopwatch.h"

__global__ void to_grey(const uchar4* colour, unsigned char* grey, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  uchar4 p = colour[i];
  grey[i] = (77 * p.x + 150 * p.y + 29 * p.z) >> 8;
}

int main() {
  int n = 1 << 20;
  unsigned char *frame, *result;
  CHECK(cudaMallocHost(&frame, 4 * n));
  CHECK(cudaMallocHost(&result, n));
  memcpy(frame, Rng(5).ints<unsigned char>(4 * n, 256).data(), 4 * n);
  Buffer<uchar4> colour(n);
  Buffer<unsigned char> grey(n);
  time_loop(2, 20, [&] {
    CHECK(cudaMemcpyAsync(colour, frame, 4 * n, cudaMemcpyHostToDevice));
    to_grey<<<n / 256, 256>>>(colour, grey, n);
    CHECK(cudaMemcpyAsync(result, grey, n, cudaMemcpyDeviceToHost));
  });
  print_ints("grey", std::vector<unsigned char>(result, result + n));
  return 0;
}
