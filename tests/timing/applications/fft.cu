// Batched 1,024-point complex FFT: radix-4 Stockham passes in shared memory, one block per signal.
#include "common.h"

constexpr int N = 1024, THREADS = N / 4;

__device__ float2 operator+(float2 a, float2 b) { return {a.x + b.x, a.y + b.y}; }
__device__ float2 operator-(float2 a, float2 b) { return {a.x - b.x, a.y - b.y}; }
__device__ float2 operator*(float2 a, float2 b) { return {a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x}; }

__global__ void stockham_fft(const float2* in, float2* out) {
  __shared__ float2 exchange[N];
  int t = threadIdx.x;
  float2 v[4];
  for (int r = 0; r < 4; r++) v[r] = in[blockIdx.x * N + t + r * THREADS];
  for (int span = 1; span < N; span *= 4) {
    int k = t & (span - 1);
    float2 w;
    sincospif(-0.5f * k / span, &w.y, &w.x);
    float2 b = v[1] * w, c = v[2] * (w * w), d = v[3] * (w * w * w);
    float2 even = v[0] + c, odd = b + d, low = v[0] - c, turned = {b.y - d.y, d.x - b.x};
    float2* to = exchange + (t - k) * 4 + k;
    to[0] = even + odd;
    to[span] = low + turned;
    to[2 * span] = even - odd;
    to[3 * span] = low - turned;
    __syncthreads();
    for (int r = 0; r < 4; r++) v[r] = exchange[t + r * THREADS];
    __syncthreads();
  }
  for (int r = 0; r < 4; r++) out[blockIdx.x * N + t + r * THREADS] = v[r];
}

int main(int argc, char** argv) {
  Size size(argc, argv);
  int signals = size(32, 2500, 12000);
  Buffer<float> in(Rng(103).reals(2 * N * signals, -1, 1)), out(in.count);
  stockham_fft<<<signals, THREADS>>>((float2*)in.ptr, (float2*)out.ptr);
  print_reals("spectra", out.read());
  return 0;
}
