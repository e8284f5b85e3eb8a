// A Chebyshev series of 256 terms by Clenshaw's recurrence: hundreds of operations for each value loaded.
#include "stopwatch.h"

constexpr int TERMS = 256;
__constant__ float coefficient[TERMS];

__global__ void clenshaw(const float* x, float* y, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  float t = x[i], last = 0, before = 0;
#pragma unroll
  for (int k = TERMS - 1; k > 0; k--) {
    float next = fmaf(2 * t, last, coefficient[k] - before);
    before = last;
    last = next;
  }
  y[i] = fmaf(t, last, coefficient[0] - before);
}

int main() {
  int n = 1 << 18;
  Rng rng(4);
  CHECK(cudaMemcpyToSymbol(coefficient, rng.reals(TERMS, -1, 1).data(), sizeof coefficient));
  Buffer<float> x(rng.reals(n, -0.9f, 0.9f)), y(n);
  time_loop(1, 6, [&] { clenshaw<<<n / 256, 256>>>(x, y, n); });
  print_reals("y", y.read());
  return 0;
}
