// `fma.oob` on every 16-bit pattern in each operand, and `rcp.ftz.f64` with a rounding mode.
#include <cstdio>

constexpr int FORMS = 9;
__managed__ unsigned long long sums[FORMS];
__managed__ double values[] = {3, 1e-308, -1.5e308, 0};

#define FORM(index, opcode, type, code, a, b, c)                                                 \
  {                                                                                              \
    type d;                                                                                      \
    asm(opcode " %0, %1, %2, %3;" : "=" code(d) : code(type(a)), code(type(b)), code(type(c))); \
    atomicAdd(&sums[index], (d + 1ull) * (x * 2654435761u | 1));                                 \
  }

__global__ void sweep(unsigned y) {
  using half = unsigned short;
  unsigned x = blockIdx.x * blockDim.x + threadIdx.x, both = y * 0x10001;
  FORM(0, "fma.rn.oob.f16", half, "h", x, y, y)
  FORM(1, "fma.rn.oob.f16", half, "h", y, y, x)
  FORM(2, "fma.rn.oob.relu.f16", half, "h", y, x, y)
  FORM(3, "fma.rn.oob.bf16", half, "h", x, 0x7fff, y)
  FORM(4, "fma.rn.oob.relu.bf16", half, "h", y, x, y)
  FORM(5, "fma.rn.oob.f16x2", unsigned, "r", x << 16 | y, both, both)
  FORM(6, "fma.rn.oob.relu.f16x2", unsigned, "r", both, y << 16 | x, both)
  FORM(7, "fma.rn.oob.bf16x2", unsigned, "r", x << 16 | y, y << 16 | (x ^ 1), both)
  FORM(8, "fma.rn.oob.relu.bf16x2", unsigned, "r", both, both, x * 0x10001)
  if (x < 4) asm("rcp.rz.ftz.f64 %0, %0;" : "+d"(values[x]));
}

int main() {
  sweep<<<256, 256>>>(0x3f80);
  printf("%s\n", cudaGetErrorName(cudaDeviceSynchronize()));
  for (auto sum : sums) printf("%016llx\n", sum);
  for (auto value : values) printf("%a\n", value);
  return 0;
}
