// A bfloat16 linear layer, relu(X * W + bias): four cp.async stages of swizzled tiles, ldmatrix.trans and mma.sync.
#include <cuda_bf16.h>

#include "common.h"

using bf16 = __nv_bfloat16;
constexpr int ROWS = 128, COLUMNS = 64, DEPTH = 64, STAGES = 4, THREADS = 128;
constexpr int X_BYTES = ROWS * 128, STAGE_BYTES = X_BYTES + DEPTH * 128;

// Both tiles have rows of eight 16-byte chunks.
__device__ unsigned swizzled(unsigned tile, int row, int chunk) { return tile + row * 128 + (chunk ^ row % 8) * 16; }

template <int HEIGHT>
__device__ void copy_tile(unsigned tile, const bf16* from, int pitch) {
#pragma unroll
  for (int i = 0; i < HEIGHT; i += THREADS / 8) {
    int row = i + threadIdx.x / 8, chunk = threadIdx.x % 8;
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(swizzled(tile, row, chunk)), "l"(from + row * pitch + chunk * 8));
  }
}

#define LDMATRIX(form, r, address)                                               \
  asm volatile("ldmatrix.sync.aligned.m8n8" form ".shared.b16 {%0,%1,%2,%3}, [%4];" \
               : "=r"(r[0]), "=r"(r[1]), "=r"(r[2]), "=r"(r[3])                  \
               : "r"(address))

// Each of four warps has 32 whole rows of the tile.
__global__ void __launch_bounds__(THREADS) linear_relu(const bf16* x, const bf16* w, const float* bias, bf16* y, int n, int k) {
  extern __shared__ __align__(128) char ring[];
  unsigned base = __cvta_generic_to_shared(ring);
  int lane = threadIdx.x % 32, top = threadIdx.x / 32 * 32, steps = k / DEPTH;
  auto prefetch = [&](int step) {
    if (step < steps) {
      unsigned stage = base + step % STAGES * STAGE_BYTES;
      copy_tile<ROWS>(stage, x + blockIdx.x * ROWS * k + step * DEPTH, k);
      copy_tile<DEPTH>(stage + X_BYTES, w + step * DEPTH * n + blockIdx.y * COLUMNS, n);
    }
    asm volatile("cp.async.commit_group;");
  };
  for (int step = 0; step < STAGES - 1; step++) prefetch(step);
  float sum[2][8][4] = {};
  for (int step = 0; step < steps; step++) {
    asm volatile("cp.async.wait_group %0;" ::"n"(STAGES - 2) : "memory");
    __syncthreads();
    unsigned stage = base + step % STAGES * STAGE_BYTES, a[2][2][4], b[2][4][4];
    auto load_fragments = [&](int d) {
      for (int i = 0; i < 2; i++) LDMATRIX(".x4", a[d % 2][i], swizzled(stage, top + 16 * i + lane % 16, 2 * d + lane / 16));
      for (int j = 0; j < 4; j++) LDMATRIX(".x4.trans", b[d % 2][j], swizzled(stage + X_BYTES, 16 * d + lane % 16, 2 * j + lane / 16));
    };
    load_fragments(0);
    prefetch(step + STAGES - 1);
#pragma unroll
    for (int d = 0; d < DEPTH / 16; d++) {
      if (d + 1 < DEPTH / 16) load_fragments(d + 1);
#pragma unroll
      for (int t = 0; t < 16; t++) {
        float* s = sum[t / 8][t % 8];
        unsigned *p = a[d % 2][t / 8], *q = &b[d % 2][t % 8 / 2][t % 2 * 2];
        asm("mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
            : "+f"(s[0]), "+f"(s[1]), "+f"(s[2]), "+f"(s[3])
            : "r"(p[0]), "r"(p[1]), "r"(p[2]), "r"(p[3]), "r"(q[0]), "r"(q[1]));
      }
    }
  }
#pragma unroll
  for (int t = 0; t < 32; t++) {
    int row = blockIdx.x * ROWS + top + t / 8 * 8 + lane / 4, column = blockIdx.y * COLUMNS + t % 8 * 8 + lane % 4 * 2;
    float* s = &sum[t / 16][t % 8][t / 8 % 2 * 2];
    *(__nv_bfloat162*)&y[row * n + column] = __floats2bfloat162_rn(fmaxf(s[0] + bias[column], 0), fmaxf(s[1] + bias[column + 1], 0));
  }
}

// Multiples of 1/16 keep the sums exact, so that they round to the same bfloat16 in any order.
static std::vector<bf16> sixteenths(Rng& rng, int n) {
  std::vector<bf16> v(n);
  for (bf16& x : v) x = ((int)rng.below(33) - 16) / 16.0f;
  return v;
}

int main(int argc, char** argv) {
  Size size(argc, argv);
  int m = size(256, 2048, 4096), n = size(192, 768, 1536), k = size(320, 1024, 1024);
  Rng rng(201);
  Buffer<bf16> x(sixteenths(rng, m * k)), w(sixteenths(rng, k * n)), y(m * n);
  Buffer<float> bias(rng.reals(n, -1, 1));
  CHECK(cudaFuncSetAttribute(linear_relu, cudaFuncAttributeMaxDynamicSharedMemorySize, STAGES * STAGE_BYTES));
  linear_relu<<<dim3(m / ROWS, n / COLUMNS), THREADS, STAGES * STAGE_BYTES>>>(x, w, bias, y, n, k);
  print_reals("y", y.read());
  return 0;
}
