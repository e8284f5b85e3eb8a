// A persistent half-precision GEMM, C = A * transpose(B): a TMA warp runs ahead of three wgmma warpgroups, from tile to tile.
// nvcc: -O2 -std=c++17 -gencode=arch=compute_90a,code=[sm_90a,compute_90a]
#include <cuda.h>
#include <cudaTypedefs.h>
#include <cuda_fp16.h>

#include "common.h"

constexpr int GROUPS = 3, ROWS = 64 * GROUPS, COLUMNS = 96, DEPTH = 64, STAGES = 5, THREADS = 128 * GROUPS + 32;
constexpr int A_BYTES = ROWS * 128, STAGE_BYTES = A_BYTES + COLUMNS * 128, SHARED_BYTES = STAGES * STAGE_BYTES + 1024;

#define PTX(text, ...) asm volatile(text ::__VA_ARGS__ : "memory")
#define D4(i) "+f"(d[i]), "+f"(d[i + 1]), "+f"(d[i + 2]), "+f"(d[i + 3])
#define D16(i) D4(i), D4(i + 4), D4(i + 8), D4(i + 12)
#define SUMS D16(0), D16(16), D16(32)

__device__ void await(unsigned barrier, int parity) {
  PTX("{ .reg .pred p; AGAIN: mbarrier.try_wait.parity.shared.b64 p, [%0], %1; @!p bra AGAIN; }", "r"(barrier), "r"(parity));
}

__device__ void load_tile(unsigned to, const CUtensorMap& map, int column, int row, unsigned barrier) {
  PTX("cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, {%2, %3}], [%4];",
      "r"(to), "l"(&map), "r"(column), "r"(row), "r"(barrier));
}

// Rows of 128 bytes, swizzled in groups of eight.
__device__ uint64_t descriptor(unsigned address) { return (address & 0x3ffff) >> 4 | 1ull << 16 | 64ull << 32 | 1ull << 62; }

__device__ void multiply_async(float (&d)[48], unsigned a, unsigned b) {
  asm volatile("wgmma.mma_async.sync.aligned.m64n96k16.f32.f16.f16 {%0,%1,%2,%3,%4,%5,%6,%7,%8,%9,%10,%11,%12,%13,%14,%15,"
               "%16,%17,%18,%19,%20,%21,%22,%23,%24,%25,%26,%27,%28,%29,%30,%31,"
               "%32,%33,%34,%35,%36,%37,%38,%39,%40,%41,%42,%43,%44,%45,%46,%47}, %48, %49, 1, 1, 1, 0, 0;"
               : SUMS
               : "l"(descriptor(a)), "l"(descriptor(b)));
}

__global__ void __launch_bounds__(THREADS) persistent_gemm(const __grid_constant__ CUtensorMap a, const __grid_constant__ CUtensorMap b,
                                                           half* c, int m, int n, int steps) {
  extern __shared__ char ring[];
  __shared__ uint64_t barriers[2 * STAGES];
  unsigned base = (__cvta_generic_to_shared(ring) + 1023) & ~1023, full = __cvta_generic_to_shared(barriers), empty = full + STAGES * 8;
  int t = threadIdx.x, across = n / COLUMNS, tiles = m / ROWS * across, turn = 0;
  if (t < STAGES) {
    PTX("mbarrier.init.shared.b64 [%0], 1;", "r"(full + t * 8));
    PTX("mbarrier.init.shared.b64 [%0], %1;", "r"(empty + t * 8), "n"(GROUPS * 4));
    PTX("fence.proxy.async;");
  }
  __syncthreads();
  if (t >= 128 * GROUPS) {
    if (t % 32) return;
    for (int tile = blockIdx.x; tile < tiles; tile += gridDim.x)
      for (int step = 0; step < steps; step++, turn++) {
        unsigned slot = turn % STAGES, stage = base + slot * STAGE_BYTES;
        await(empty + slot * 8, ~(turn / STAGES) & 1);
        PTX("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;", "r"(full + slot * 8), "n"(STAGE_BYTES));
        load_tile(stage, a, step * DEPTH, tile / across * ROWS, full + slot * 8);
        load_tile(stage + A_BYTES, b, step * DEPTH, tile % across * COLUMNS, full + slot * 8);
      }
    return;
  }
  auto release_previous = [&] {
    if (t % 32 == 0) PTX("mbarrier.arrive.shared.b64 _, [%0];", "r"(empty + (turn - 1) % STAGES * 8));
  };
  for (int tile = blockIdx.x; tile < tiles; tile += gridDim.x) {
    float d[48] = {};
    for (int step = 0; step < steps; step++, turn++) {
      unsigned slot = turn % STAGES, stage = base + slot * STAGE_BYTES;
      await(full + slot * 8, turn / STAGES & 1);
      asm volatile("wgmma.fence.sync.aligned;" : SUMS::"memory");
#pragma unroll
      for (int byte = 0; byte < 128; byte += 32) multiply_async(d, stage + t / 128 * 64 * 128 + byte, stage + A_BYTES + byte);
      PTX("wgmma.commit_group.sync.aligned;");
      PTX("wgmma.wait_group.sync.aligned 1;");
      if (step) release_previous();
    }
    asm volatile("wgmma.wait_group.sync.aligned 0;" : SUMS::"memory");
    release_previous();
    half* corner = c + (tile / across * ROWS + t / 32 * 16 + t % 32 / 4) * n + tile % across * COLUMNS + t % 4 * 2;
#pragma unroll
    for (int i = 0; i < 24; i++) *(half2*)&corner[i % 2 * 8 * n + i / 2 * 8] = __floats2half2_rn(d[2 * i], d[2 * i + 1]);
  }
}

static CUtensorMap tiles_of(const Buffer<half>& matrix, cuuint64_t columns, cuuint32_t box_rows) {
  PFN_cuTensorMapEncodeTiled_v12000 encode;
  CHECK(cudaGetDriverEntryPointByVersion("cuTensorMapEncodeTiled", (void**)&encode, 12000, cudaEnableDefault));
  CUtensorMap map;
  cuuint64_t shape[] = {columns, matrix.count / columns}, pitch = columns * sizeof(half);
  cuuint32_t box[] = {DEPTH, box_rows}, step[] = {1, 1};
  CHECK((cudaError_t)encode(&map, CU_TENSOR_MAP_DATA_TYPE_FLOAT16, 2, matrix.ptr, shape, &pitch, box, step, CU_TENSOR_MAP_INTERLEAVE_NONE,
                            CU_TENSOR_MAP_SWIZZLE_128B, CU_TENSOR_MAP_L2_PROMOTION_L2_128B, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE));
  return map;
}

// Multiples of 1/8 keep the sums exact, so that they round to the same half in any order.
static std::vector<half> eighths(Rng& rng, int n) {
  std::vector<half> v(n);
  for (half& x : v) x = ((int)rng.below(17) - 8) / 8.0f;
  return v;
}

int main(int argc, char** argv) {
  Size size(argc, argv);
  int m = size(384, 2304, 4608), n = size(288, 1920, 1920), k = size(448, 768, 1536), blocks = size(4, 132, 132);
  Rng rng(302);
  Buffer<half> a(eighths(rng, m * k)), b(eighths(rng, n * k)), c(m * n);
  CHECK(cudaFuncSetAttribute(persistent_gemm, cudaFuncAttributeMaxDynamicSharedMemorySize, SHARED_BYTES));
  persistent_gemm<<<blocks, THREADS, SHARED_BYTES>>>(tiles_of(a, k, ROWS), tiles_of(b, k, COLUMNS), c, m, n, k / DEPTH);
  print_reals("c", c.read());
  return 0;
}
