// Matrix-vector products: by rows with a warp each, by columns with a thread each, and on 8-bit weights with dp4a.
#include "common.h"

template <class T>
__device__ T warp_total(T x) {
  for (int step = 16; step; step /= 2) x += __shfl_xor_sync(~0u, x, step);
  return x;
}

__global__ void gemv_rows(const float* __restrict__ a, const float* __restrict__ x, float* y, int columns) {
  int row = blockIdx.x * blockDim.y + threadIdx.y;
  float sum = 0;
  for (int j = threadIdx.x; j < columns; j += 32) sum += a[(size_t)row * columns + j] * x[j];
  sum = warp_total(sum);
  if (threadIdx.x == 0) y[row] = sum;
}

__global__ void gemv_columns(const float* a, const float* x, float* y, int rows, int columns) {
  int column = blockIdx.x * blockDim.x + threadIdx.x;
  float sum = 0;
  for (int i = 0; i < rows; i++) sum += a[(size_t)i * columns + column] * x[i];
  y[column] = sum;
}

__global__ void gemv_quantised(const int4* __restrict__ a, const int4* __restrict__ x, int* y, int vectors) {
  int row = blockIdx.x * blockDim.y + threadIdx.y, sum = 0;
  for (int j = threadIdx.x; j < vectors; j += 32) {
    int4 w = a[(size_t)row * vectors + j], v = x[j];
    sum = __dp4a(w.x, v.x, __dp4a(w.y, v.y, __dp4a(w.z, v.z, __dp4a(w.w, v.w, sum))));
  }
  sum = warp_total(sum);
  if (threadIdx.x == 0) y[row] = sum;
}

int main(int argc, char** argv) {
  Size size(argc, argv);
  int rows = size(256, 3072, 6144), columns = size(512, 4096, 8192);
  Rng rng(112);
  Buffer<float> a(rng.reals(rows * columns, -1, 1)), x(rng.reals(columns, -1, 1)), y(rows), back(columns);
  Buffer<unsigned> weights(rng.ints<unsigned>(rows * columns / 4, ~0u)), inputs(rng.ints<unsigned>(columns / 4, ~0u));
  Buffer<int> outputs(rows);
  gemv_rows<<<rows / 4, dim3(32, 4)>>>(a, x, y, columns);
  gemv_columns<<<columns / 64, 64>>>(a, y, back, rows, columns);
  gemv_quantised<<<rows / 8, dim3(32, 8)>>>((int4*)weights.ptr, (int4*)inputs.ptr, outputs, columns / 16);
  print_reals("y", y.read());
  print_reals("back", back.read());
  print_ints("quantised", outputs.read());
  return 0;
}
