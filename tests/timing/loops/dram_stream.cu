// STREAM's triad on three 64 MB arrays, far more than L2 holds.
#include "stopwatch.h"

__global__ void triad(float4* a, const float4* b, const float4* c, float s, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  float4 x = b[i], y = c[i];
  a[i] = {x.x + s * y.x, x.y + s * y.y, x.z + s * y.z, x.w + s * y.w};
}

int main() {
  int n = 1 << 24;
  Rng rng(3);
  Buffer<float> a(n), b(rng.reals(n, 0, 1)), c(rng.reals(n, 0, 1));
  time_loop(1, 8, [&] { triad<<<n / 4 / 256, 256>>>((float4*)a.ptr, (float4*)b.ptr, (float4*)c.ptr, 3, n / 4); });
  print_reals("a", a.read());
  return 0;
}
