// A quantised GEMM, C = A * transpose(B) in bytes: five cp.async stages, ldmatrix and integer mma.sync.
#include "common.h"

constexpr int ROWS = 64, COLUMNS = 256, DEPTH = 64, STAGES = 5, THREADS = 256;
constexpr int STAGE_BYTES = (ROWS + COLUMNS) * DEPTH;

// A stage has A's rows and then B's, each of four 16-byte chunks.
__device__ unsigned chunk_at(unsigned stage, int row, int chunk) { return stage + row * DEPTH + (chunk ^ row / 2 % 4) * 16; }

__device__ void load_matrices(unsigned (&r)[4], unsigned address) {
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0,%1,%2,%3}, [%4];" : "=r"(r[0]), "=r"(r[1]), "=r"(r[2]), "=r"(r[3]) : "r"(address));
}

__device__ void multiply(int (&d)[4], const unsigned (&a)[4], unsigned b0, unsigned b1) {
  asm("mma.sync.aligned.m16n8k32.row.col.s32.s8.s8.s32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
      : "+r"(d[0]), "+r"(d[1]), "+r"(d[2]), "+r"(d[3])
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1));
}

__device__ signed char requantise(int sum, float scale) { return max(-128, min(127, __float2int_rn(sum * scale))); }

// Each of eight warps has 32 whole columns of the tile.
__global__ void __launch_bounds__(THREADS) quantised_gemm(const int8_t* a, const int8_t* b, const float* scales, int8_t* c, int n, int k) {
  extern __shared__ __align__(128) char ring[];
  unsigned base = __cvta_generic_to_shared(ring);
  int t = threadIdx.x, lane = t % 32, left = t / 32 * 32, steps = k / DEPTH;
  a += (blockIdx.y * ROWS + t / 4) * k + t % 4 * 16;
  b += (blockIdx.x * COLUMNS + t / 4) * k + t % 4 * 16;
  auto fetch = [&](int step) {
#pragma unroll
    for (int row = 0; row < ROWS + COLUMNS; row += THREADS / 4) {
      const int8_t* from = (row < ROWS ? a + row * k : b + (row - ROWS) * k) + step * DEPTH;
      unsigned to = chunk_at(base + step % STAGES * STAGE_BYTES, row + t / 4, t % 4);
      if (step < steps) asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(to), "l"(from));
    }
    asm volatile("cp.async.commit_group;");
  };
  for (int step = 0; step < STAGES - 1; step++) fetch(step);
  int sum[4][4][4] = {};
  for (int step = 0; step < steps; step++) {
    asm volatile("cp.async.wait_group %0;" ::"n"(STAGES - 2) : "memory");
    __syncthreads();
    fetch(step + STAGES - 1);
    unsigned stage = base + step % STAGES * STAGE_BYTES, p[4], q[4][4];
#pragma unroll
    for (int j = 0; j < 4; j++) load_matrices(q[j], chunk_at(stage, ROWS + left + 8 * j + lane % 8, lane / 8));
#pragma unroll
    for (int chunk = 0; chunk < 4; chunk += 2)
#pragma unroll
      for (int i = 0; i < 4; i++) {
        load_matrices(p, chunk_at(stage, 16 * i + lane % 16, chunk + lane / 16));
#pragma unroll
        for (int j = 0; j < 4; j++) multiply(sum[i][j], p, q[j][chunk], q[j][chunk + 1]);
      }
  }
#pragma unroll
  for (int j = 0; j < 4; j++) {
    int column = blockIdx.x * COLUMNS + left + 8 * j + lane % 4 * 2;
    float2 scale = *(const float2*)&scales[column];
#pragma unroll
    for (int i = 0; i < 8; i++) {
      int* s = &sum[i / 2][j][i % 2 * 2];
      *(char2*)&c[(blockIdx.y * ROWS + 8 * i + lane / 4) * n + column] = make_char2(requantise(s[0], scale.x), requantise(s[1], scale.y));
    }
  }
}

int main(int argc, char** argv) {
  Size size(argc, argv);
  int m = size(128, 1536, 3072), n = size(512, 2048, 4096), k = size(448, 1536, 2048);
  Rng rng(301);
  Buffer<int8_t> a(rng.ints<int8_t>(m * k, 256)), b(rng.ints<int8_t>(n * k, 256)), c(m * n);
  Buffer<float> scales(rng.reals(n, 1e-4f, 3e-4f));
  CHECK(cudaFuncSetAttribute(quantised_gemm, cudaFuncAttributeMaxDynamicSharedMemorySize, STAGES * STAGE_BYTES));
  quantised_gemm<<<dim3(n / COLUMNS, m / ROWS), THREADS, STAGES * STAGE_BYTES>>>(a, b, scales, c, n, k);
  print_ints("c", c.read());
  return 0;
}
