// y = transpose(A) * A * x, written plainly: a thread for each row, then a thread for each column.
#include "common.h"

__global__ void times_matrix(const float* a, const float* x, float* product, int rows, int columns) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= rows) return;
  float sum = 0;
  for (int j = 0; j < columns; j++) sum += a[i * columns + j] * x[j];
  product[i] = sum;
}

__global__ void times_transpose(const float* a, const float* product, float* y, int rows, int columns) {
  int j = blockIdx.x * blockDim.x + threadIdx.x;
  if (j >= columns) return;
  y[j] = 0;
  for (int i = 0; i < rows; i++) y[j] += a[i * columns + j] * product[i];
}

int main(int argc, char** argv) {
  Size size(argc, argv);
  int rows = size(300, 2800, 5600), columns = size(340, 3000, 6000);
  Rng rng(207);
  Buffer<float> a(rng.reals(rows * columns, -1, 1)), x(rng.reals(columns, -1, 1)), product(rows), y(columns);
  times_matrix<<<ceil_div(rows, 256), 256>>>(a, x, product, rows, columns);
  times_transpose<<<ceil_div(columns, 256), 256>>>(a, product, y, rows, columns);
  print_reals("y", y.read());
  return 0;
}
