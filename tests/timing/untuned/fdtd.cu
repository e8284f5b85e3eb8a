// A step of Maxwell's equations on a Yee grid of mixed materials, in a metal box.
#include "common.h"

struct Field {
  float *x, *y, *z;
};

__global__ void update_magnetic(Field h, Field e, float rate, int side) {
  int i = blockIdx.x * blockDim.x + threadIdx.x, j = blockIdx.y * blockDim.y + threadIdx.y, k = blockIdx.z;
  if (i >= side - 1 || j >= side - 1 || k >= side - 1) return;
  int plane = side * side, at = k * plane + j * side + i;
  h.x[at] -= rate * (e.z[at + side] - e.z[at] - e.y[at + plane] + e.y[at]);
  h.y[at] -= rate * (e.x[at + plane] - e.x[at] - e.z[at + 1] + e.z[at]);
  h.z[at] -= rate * (e.y[at + 1] - e.y[at] - e.x[at + side] + e.x[at]);
}

__global__ void update_electric(Field e, Field h, const uint8_t* material, const float2* coefficients, int side) {
  int i = blockIdx.x * blockDim.x + threadIdx.x, j = blockIdx.y * blockDim.y + threadIdx.y, k = blockIdx.z;
  if (i == 0 || j == 0 || k == 0 || i >= side || j >= side) return;
  int plane = side * side, at = k * plane + j * side + i;
  float2 c = coefficients[material[at]];
  e.x[at] = c.x * e.x[at] + c.y * (h.z[at] - h.z[at - side] - h.y[at] + h.y[at - plane]);
  e.y[at] = c.x * e.y[at] + c.y * (h.x[at] - h.x[at - plane] - h.z[at] + h.z[at - 1]);
  e.z[at] = c.x * e.z[at] + c.y * (h.y[at] - h.y[at - 1] - h.x[at] + h.x[at - side]);
}

int main(int argc, char** argv) {
  Size size(argc, argv);
  int side = size(28, 100, 180), n = side * side * side;
  Rng rng(308);
  Buffer<float> electric(rng.reals(3 * n, -1, 1)), magnetic(rng.reals(3 * n, -1, 1));
  Buffer<uint8_t> material(rng.ints<uint8_t>(n, 3));
  Buffer<float2> coefficients(std::vector<float2>{{1, 0.5f}, {0.98f, 0.22f}, {0.7f, 0.05f}});
  Field e{electric, electric + n, electric + 2 * n}, h{magnetic, magnetic + n, magnetic + 2 * n};
  dim3 block(32, 4), grid(ceil_div(side, 32), ceil_div(side, 4), side);
  update_magnetic<<<grid, block>>>(h, e, 0.5f, side);
  update_electric<<<grid, block>>>(e, h, material, coefficients, side);
  print_reals("electric", electric.read());
  return 0;
}
