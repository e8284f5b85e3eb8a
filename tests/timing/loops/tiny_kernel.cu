// A kernel of a few blocks launched 200 times: the launch rate sets the time.
#include "stopwatch.h"

__global__ void decay(float* x, float rate, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) x[i] = x[i] * rate + 1;
}

int main() {
  int n = 4096;
  Buffer<float> x(Rng(1).reals(n, -100, 100));
  time_loop(10, 200, [&] { decay<<<ceil_div(n, 256), 256>>>(x, 0.99f, n); });
  print_reals("x", x.read());
  return 0;
}
