// bfloat16 GEMM as on Hopper: one warp feeds a ring of tiles by TMA, and two warpgroups run wgmma. C = A * transpose(B).
// nvcc: -O2 -std=c++17 -gencode=arch=compute_90a,code=[sm_90a,compute_90a]
#include <cuda.h>
#include <cudaTypedefs.h>
#include <cuda_bf16.h>

#include "common.h"

using bf16 = __nv_bfloat16;
constexpr int TILE = 128, DEPTH = 64, STAGES = 4, CONSUMERS = 256;
constexpr int TILE_BYTES = TILE * DEPTH * sizeof(bf16), SHARED_BYTES = 2 * STAGES * TILE_BYTES + 1024;

#define PTX(text, ...) asm volatile(text ::__VA_ARGS__ : "memory")
#define D4(i) "+f"(d[i]), "+f"(d[i + 1]), "+f"(d[i + 2]), "+f"(d[i + 3])
#define D16(i) D4(i), D4(i + 4), D4(i + 8), D4(i + 12)
#define D64 D16(0), D16(16), D16(32), D16(48)

__device__ unsigned shared_address(const void* p) { return __cvta_generic_to_shared(p); }

__device__ void wait_for(uint64_t* barrier, int parity) {
  PTX("{ .reg .pred p; AGAIN: mbarrier.try_wait.parity.shared.b64 p, [%0], %1; @!p bra AGAIN; }", "r"(shared_address(barrier)), "r"(parity));
}

__device__ void load_tile(unsigned to, const CUtensorMap* map, int column, int row, uint64_t* barrier) {
  PTX("cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, {%2, %3}], [%4];",
      "r"(to), "l"(map), "r"(column), "r"(row), "r"(shared_address(barrier)));
}

// Rows of 128 bytes, swizzled in groups of eight.
__device__ uint64_t descriptor(unsigned address) { return (address & 0x3ffff) >> 4 | 1ull << 16 | 64ull << 32 | 1ull << 62; }

__device__ void multiply_async(float (&d)[64], uint64_t a, uint64_t b) {
  asm volatile("wgmma.mma_async.sync.aligned.m64n128k16.f32.bf16.bf16 "
               "{%0,%1,%2,%3,%4,%5,%6,%7,%8,%9,%10,%11,%12,%13,%14,%15,%16,%17,%18,%19,%20,%21,%22,%23,"
               "%24,%25,%26,%27,%28,%29,%30,%31,%32,%33,%34,%35,%36,%37,%38,%39,%40,%41,%42,%43,%44,%45,%46,%47,"
               "%48,%49,%50,%51,%52,%53,%54,%55,%56,%57,%58,%59,%60,%61,%62,%63}, %64, %65, 1, 1, 1, 0, 0;"
               : D64
               : "l"(a), "l"(b));
}

__global__ void __launch_bounds__(CONSUMERS + 32)
    specialised_gemm(const __grid_constant__ CUtensorMap a, const __grid_constant__ CUtensorMap b, float* c, int n, int steps) {
  extern __shared__ char ring[];
  __shared__ uint64_t full[STAGES], empty[STAGES];
  unsigned tiles = (shared_address(ring) + 1023) & ~1023;
  int t = threadIdx.x;
  if (t < STAGES) {
    PTX("mbarrier.init.shared.b64 [%0], 1;", "r"(shared_address(full + t)));
    PTX("mbarrier.init.shared.b64 [%0], %1;", "r"(shared_address(empty + t)), "n"(CONSUMERS / 32));
    PTX("fence.proxy.async;");
  }
  __syncthreads();
  if (t == CONSUMERS)
    for (int step = 0; step < steps; step++) {
      int s = step % STAGES;
      if (step >= STAGES) wait_for(empty + s, (step / STAGES - 1) & 1);
      PTX("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;", "r"(shared_address(full + s)), "n"(2 * TILE_BYTES));
      load_tile(tiles + 2 * s * TILE_BYTES, &a, step * DEPTH, blockIdx.y * TILE, full + s);
      load_tile(tiles + (2 * s + 1) * TILE_BYTES, &b, step * DEPTH, blockIdx.x * TILE, full + s);
    }
  if (t >= CONSUMERS) return;

  float d[64] = {};
  for (int step = 0; step < steps; step++) {
    int s = step % STAGES;
    unsigned from_a = tiles + 2 * s * TILE_BYTES + t / 128 * TILE_BYTES / 2, from_b = tiles + (2 * s + 1) * TILE_BYTES;
    wait_for(full + s, step / STAGES & 1);
    asm volatile("wgmma.fence.sync.aligned;" : D64::"memory");
#pragma unroll
    for (int byte = 0; byte < 2 * DEPTH; byte += 32) multiply_async(d, descriptor(from_a + byte), descriptor(from_b + byte));
    PTX("wgmma.commit_group.sync.aligned;");
    PTX("wgmma.wait_group.sync.aligned 1;");
    if (step > 0 && t % 32 == 0) PTX("mbarrier.arrive.shared.b64 _, [%0];", "r"(shared_address(empty + (step - 1) % STAGES)));
  }
  asm volatile("wgmma.wait_group.sync.aligned 0;" : D64::"memory");
  c += (blockIdx.y * TILE + t / 32 * 16 + t % 32 / 4) * n + blockIdx.x * TILE + t % 4 * 2;
#pragma unroll
  for (int i = 0; i < 32; i++) *(float2*)&c[i % 2 * 8 * n + i / 2 * 8] = {d[2 * i], d[2 * i + 1]};
}

static CUtensorMap tiled_map(bf16* matrix, cuuint64_t rows, cuuint64_t columns) {
  PFN_cuTensorMapEncodeTiled_v12000 encode;
  CHECK(cudaGetDriverEntryPointByVersion("cuTensorMapEncodeTiled", (void**)&encode, 12000, cudaEnableDefault));
  CUtensorMap map;
  cuuint64_t shape[] = {columns, rows}, pitch = columns * sizeof(bf16);
  cuuint32_t box[] = {DEPTH, TILE}, step[] = {1, 1};
  CHECK((cudaError_t)encode(&map, CU_TENSOR_MAP_DATA_TYPE_BFLOAT16, 2, matrix, shape, &pitch, box, step, CU_TENSOR_MAP_INTERLEAVE_NONE,
                            CU_TENSOR_MAP_SWIZZLE_128B, CU_TENSOR_MAP_L2_PROMOTION_L2_128B, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE));
  return map;
}

int main(int argc, char** argv) {
  Size size(argc, argv);
  int m = size(256, 2048, 2048), n = size(256, 1024, 2048), k = size(384, 1024, 2048);
  Rng rng(102);
  Buffer<bf16> a(rng.reals<bf16>(m * k, -1, 1)), b(rng.reals<bf16>(n * k, -1, 1));
  Buffer<float> c(m * n);
  CHECK(cudaFuncSetAttribute(specialised_gemm, cudaFuncAttributeMaxDynamicSharedMemorySize, SHARED_BYTES));
  specialised_gemm<<<dim3(n / TILE, m / TILE), CONSUMERS + 32, SHARED_BYTES>>>(tiled_map(a, m, k), tiled_map(b, n, k), c, n, k / DEPTH);
  print_reals("c", c.read());
  return 0;
}
