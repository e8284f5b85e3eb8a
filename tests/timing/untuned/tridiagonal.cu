// Batches of tridiagonal systems in double precision, solved by parallel cyclic reduction and by Thomas's algorithm.
#include "common.h"

constexpr int N = 128;

// A block for each system, whose equations are adjacent.
__global__ void cyclic_reduction(const double* lower, const double* diagonal, const double* upper, const double* right, double* x) {
  __shared__ double a[N], b[N], c[N], d[N];
  int i = threadIdx.x, at = blockIdx.x * N + i;
  double ai = i ? lower[at] : 0, bi = diagonal[at], ci = i < N - 1 ? upper[at] : 0, di = right[at];
  for (int stride = 1; stride < N; stride *= 2) {
    a[i] = ai, b[i] = bi, c[i] = ci, d[i] = di;
    __syncthreads();
    int before = max(i - stride, 0), after = min(i + stride, N - 1);
    double p = ai / b[before], q = ci / b[after];
    bi -= p * c[before] + q * a[after];
    di -= p * d[before] + q * d[after];
    ai = -p * a[before];
    ci = -q * c[after];
    __syncthreads();
  }
  x[at] = di / bi;
}

// A thread for each system, with the systems interleaved.
__global__ void thomas(const double* lower, const double* diagonal, const double* upper, double* x, int systems) {
  int s = blockIdx.x * blockDim.x + threadIdx.x;
  if (s >= systems) return;
  double ratio[N], c = 0, d = 0;
  for (int i = 0, at = s; i < N; i++, at += systems) {
    double inverse = 1 / (diagonal[at] - lower[at] * c);
    ratio[i] = c = upper[at] * inverse;
    x[at] = d = (x[at] - lower[at] * d) * inverse;
  }
  for (int i = N - 2; i >= 0; i--) x[i * systems + s] = d = x[i * systems + s] - ratio[i] * d;
}

int main(int argc, char** argv) {
  Size size(argc, argv);
  int systems = size(64, 2048, 8192), n = systems * N;
  Rng rng(312);
  Buffer<double> lower(rng.reals<double>(n, -1, -0.5f)), diagonal(rng.reals<double>(n, 2.1f, 3)), upper(rng.reals<double>(n, -1, -0.5f));
  Buffer<double> right(rng.reals<double>(n, -1, 1)), x(n);
  cyclic_reduction<<<systems, N>>>(lower, diagonal, upper, right, x);
  thomas<<<ceil_div(systems, 64), 64>>>(lower, diagonal, upper, x, systems);
  print_reals("x", x.read());
  return 0;
}
