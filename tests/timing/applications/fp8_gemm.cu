// Scaled FP8 GEMM: one warpgroup issues its own TMA loads and wgmma, and stores halves by TMA. C = A * transpose(B).
// nvcc: -O2 -std=c++17 -gencode=arch=compute_90a,code=[sm_90a,compute_90a]
#include <cuda.h>
#include <cudaTypedefs.h>
#include <cuda_fp8.h>

#include "common.h"

using fp8 = __nv_fp8_e4m3;
constexpr int ROWS = 128, COLUMNS = 64, DEPTH = 128, STAGES = 3;
constexpr int A_BYTES = ROWS * DEPTH, STAGE_BYTES = A_BYTES + COLUMNS * DEPTH, SHARED_BYTES = STAGES * STAGE_BYTES + 1024;

#define PTX(text, ...) asm volatile(text ::__VA_ARGS__ : "memory")
#define D4(d, i) "+f"(d[i]), "+f"(d[i + 1]), "+f"(d[i + 2]), "+f"(d[i + 3])
#define D32(d) D4(d, 0), D4(d, 4), D4(d, 8), D4(d, 12), D4(d, 16), D4(d, 20), D4(d, 24), D4(d, 28)
#define LOAD_TILE "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, {%2, %3}], [%4];"

// Rows of 128 bytes, swizzled in groups of eight.
__device__ uint64_t descriptor(unsigned address) { return (address & 0x3ffff) >> 4 | 1ull << 16 | 64ull << 32 | 1ull << 62; }

__device__ void multiply_async(float (&d)[32], unsigned a, unsigned b) {
  asm volatile("wgmma.mma_async.sync.aligned.m64n64k32.f32.e4m3.e4m3 {%0,%1,%2,%3,%4,%5,%6,%7,%8,%9,%10,%11,%12,%13,%14,%15,"
               "%16,%17,%18,%19,%20,%21,%22,%23,%24,%25,%26,%27,%28,%29,%30,%31}, %32, %33, 1, 1, 1;"
               : D32(d)
               : "l"(descriptor(a)), "l"(descriptor(b)));
}

__global__ void __launch_bounds__(128) scaled_gemm(const __grid_constant__ CUtensorMap a, const __grid_constant__ CUtensorMap b,
                                                   const __grid_constant__ CUtensorMap c, float scale, int steps) {
  extern __shared__ char ring[];
  __shared__ uint64_t arrived[STAGES];
  unsigned tiles = (__cvta_generic_to_shared(ring) + 1023) & ~1023, barriers = __cvta_generic_to_shared(arrived);
  int t = threadIdx.x, top = blockIdx.y * ROWS, left = blockIdx.x * COLUMNS;
  auto request = [&](int step) {
    if (step >= steps) return;
    unsigned stage = tiles + step % STAGES * STAGE_BYTES, barrier = barriers + step % STAGES * 8;
    PTX("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;", "r"(barrier), "n"(STAGE_BYTES));
    PTX(LOAD_TILE, "r"(stage), "l"(&a), "r"(step * DEPTH), "r"(top), "r"(barrier));
    PTX(LOAD_TILE, "r"(stage + A_BYTES), "l"(&b), "r"(step * DEPTH), "r"(left), "r"(barrier));
  };
  if (t == 0) {
    for (int s = 0; s < STAGES; s++) PTX("mbarrier.init.shared.b64 [%0], 1;", "r"(barriers + s * 8));
    PTX("fence.proxy.async;");
    for (int s = 0; s < STAGES; s++) request(s);
  }
  __syncthreads();
  float d[2][32] = {};
  for (int step = 0; step < steps; step++) {
    unsigned stage = tiles + step % STAGES * STAGE_BYTES;
    PTX("{ .reg .pred p; AGAIN: mbarrier.try_wait.parity.shared.b64 p, [%0], %1; @!p bra AGAIN; }",
        "r"(barriers + step % STAGES * 8), "r"(step / STAGES & 1));
    asm volatile("wgmma.fence.sync.aligned;" : D32(d[0]), D32(d[1])::"memory");
#pragma unroll
    for (int byte = 0; byte < DEPTH; byte += 32) {
      multiply_async(d[0], stage + byte, stage + A_BYTES + byte);
      multiply_async(d[1], stage + A_BYTES / 2 + byte, stage + A_BYTES + byte);
    }
    PTX("wgmma.commit_group.sync.aligned;");
    asm volatile("wgmma.wait_group.sync.aligned 0;" : D32(d[0]), D32(d[1])::"memory");
    __syncthreads();
    if (t == 0) request(step + STAGES);
  }
#pragma unroll
  for (int i = 0; i < 32; i++) {
    int row = i / 16 * 64 + t / 32 * 16 + i % 2 * 8 + t % 32 / 4, chunk = i % 16 / 2;
    half2 pair = __floats2half2_rn(scale * d[i / 16][i % 16 * 2], scale * d[i / 16][i % 16 * 2 + 1]);
    PTX("st.shared.b32 [%0], %1;", "r"(tiles + row * 128 + (chunk ^ row % 8) * 16 + t % 4 * 4), "r"((unsigned&)pair));
  }
  PTX("fence.proxy.async;");
  __syncthreads();
  if (t == 0) {
    PTX("cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [%0, {%1, %2}], [%3];", "l"(&c), "r"(left), "r"(top), "r"(tiles));
    PTX("cp.async.bulk.commit_group;");
    PTX("cp.async.bulk.wait_group 0;");
  }
}

template <class T>
static CUtensorMap tiles_of(const Buffer<T>& matrix, cuuint64_t columns, cuuint32_t box_rows) {
  PFN_cuTensorMapEncodeTiled_v12000 encode;
  CHECK(cudaGetDriverEntryPointByVersion("cuTensorMapEncodeTiled", (void**)&encode, 12000, cudaEnableDefault));
  CUtensorMap map;
  cuuint64_t shape[] = {columns, matrix.count / columns}, pitch = columns * sizeof(T);
  cuuint32_t box[] = {128 / sizeof(T), box_rows}, step[] = {1, 1};
  auto type = sizeof(T) == 1 ? CU_TENSOR_MAP_DATA_TYPE_UINT8 : CU_TENSOR_MAP_DATA_TYPE_FLOAT16;
  CHECK((cudaError_t)encode(&map, type, 2, matrix.ptr, shape, &pitch, box, step, CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_128B,
                            CU_TENSOR_MAP_L2_PROMOTION_NONE, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE));
  return map;
}

// Small whole numbers keep the sums exact in FP8's short accumulator.
static std::vector<fp8> quantised(Rng& rng, int n) {
  std::vector<fp8> levels, v(n);
  for (int level = -4; level <= 4; level++) levels.emplace_back(level);
  for (fp8& x : v) x = levels[rng.below(levels.size())];
  return v;
}

int main(int argc, char** argv) {
  Size size(argc, argv);
  int m = size(256, 1536, 3072), n = size(256, 2048, 2048), k = size(512, 1536, 3072);
  Rng rng(202);
  Buffer<fp8> a(quantised(rng, m * k)), b(quantised(rng, n * k));
  Buffer<half> c(m * n);
  CHECK(cudaFuncSetAttribute(scaled_gemm, cudaFuncAttributeMaxDynamicSharedMemorySize, SHARED_BYTES));
  scaled_gemm<<<dim3(n / COLUMNS, m / ROWS), 128, SHARED_BYTES>>>(tiles_of(a, k, ROWS), tiles_of(b, k, COLUMNS), tiles_of(c, n, ROWS), 0.02f, k / DEPTH);
  print_reals("c", c.read());
  return 0;
}
