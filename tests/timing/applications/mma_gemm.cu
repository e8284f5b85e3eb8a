// Half-precision GEMM as on Ampere: a three-stage cp.async pipeline, ldmatrix and mma.sync. C = A * transpose(B).
#include <cuda_fp16.h>
#include <cuda_pipeline.h>

#include "common.h"

constexpr int TILE = 128, DEPTH = 32, STAGES = 3, PITCH = DEPTH + 8;  // the padding spreads ldmatrix over all banks
struct Stage {
  half a[TILE][PITCH], b[TILE][PITCH];
};

__device__ void load_matrices(unsigned (&r)[4], const half* row) {
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0,%1,%2,%3}, [%4];"
               : "=r"(r[0]), "=r"(r[1]), "=r"(r[2]), "=r"(r[3])
               : "r"((unsigned)__cvta_generic_to_shared(row)));
}

__device__ void multiply(float (&d)[4], const unsigned (&a)[4], const unsigned* b) {
  asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
      : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3])
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]));
}

// Eight warps, each with 64 x 32 of the tile.
__global__ void __launch_bounds__(256) pipelined_gemm(const half* a, const half* b, float* c, int n, int k) {
  extern __shared__ __align__(16) Stage stages[];
  int lane = threadIdx.x % 32, warp = threadIdx.x / 32, top = warp / 4 * 64, left = warp % 4 * 32, steps = k / DEPTH;
  a += blockIdx.y * TILE * k;
  b += blockIdx.x * TILE * k;
  auto fetch = [&](int step) {
    Stage& s = stages[step % STAGES];
    if (step < steps)
      for (int i = 0; i < 2; i++) {
        int row = threadIdx.x / 4 + 64 * i, column = threadIdx.x % 4 * 8, at = row * k + step * DEPTH + column;
        __pipeline_memcpy_async(&s.a[row][column], a + at, 16);
        __pipeline_memcpy_async(&s.b[row][column], b + at, 16);
      }
    __pipeline_commit();
  };
  float sum[4][4][4] = {};
  for (int step = 0; step < STAGES - 1; step++) fetch(step);
  for (int step = 0; step < steps; step++) {
    __pipeline_wait_prior(STAGES - 2);
    __syncthreads();
    fetch(step + STAGES - 1);
    Stage& s = stages[step % STAGES];
#pragma unroll
    for (int d = 0; d < DEPTH; d += 16) {
      unsigned x[4][4], y[2][4];
      for (int i = 0; i < 4; i++) load_matrices(x[i], &s.a[top + 16 * i + lane % 16][d + lane / 16 * 8]);
      for (int j = 0; j < 2; j++) load_matrices(y[j], &s.b[left + 16 * j + lane / 16 * 8 + lane % 8][d + lane / 8 % 2 * 8]);
      for (int i = 0; i < 4; i++)
        for (int j = 0; j < 4; j++) multiply(sum[i][j], x[i], &y[j / 2][j % 2 * 2]);
    }
  }
  c += (blockIdx.y * TILE + top + lane / 4) * n + blockIdx.x * TILE + left + lane % 4 * 2;
#pragma unroll
  for (int i = 0; i < 8; i++)
    for (int j = 0; j < 4; j++) *(float2*)&c[8 * i * n + 8 * j] = {sum[i / 2][j][i % 2 * 2], sum[i / 2][j][i % 2 * 2 + 1]};
}

int main(int argc, char** argv) {
  Size size(argc, argv);
  int m = size(256, 2048, 2048), n = size(256, 1024, 2048), k = size(128, 768, 1024);
  Rng rng(101);
  Buffer<half> a(rng.reals<half>(m * k, -1, 1)), b(rng.reals<half>(n * k, -1, 1));
  Buffer<float> c(m * n);
  CHECK(cudaFuncSetAttribute(pipelined_gemm, cudaFuncAttributeMaxDynamicSharedMemorySize, STAGES * sizeof(Stage)));
  pipelined_gemm<<<dim3(n / TILE, m / TILE), 256, STAGES * sizeof(Stage)>>>(a, b, c, n, k);
  print_reals("c", c.read());
  return 0;
}
