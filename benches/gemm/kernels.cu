// C = A Bᵀ on the tensor cores, as such kernels are usually written. After any change:
//   nvcc -arch=compute_90a -ptx kernels.cu -o kernels.ptx
#include <cuda_fp16.h>

constexpr int SIDE = 512, TILE = 64, DEPTH = 64, THREADS = 128;

struct Matrices {
  half a[SIDE][SIDE], b[SIDE][SIDE];
  float c[SIDE][SIDE];
};

// A tile of a factor, as the blocks of 8 by 8 that `ldmatrix` and `wgmma` both read.
typedef half Tile[TILE / 8][DEPTH / 8][8][8];

__device__ unsigned shared_address(const void* pointer) { return __cvta_generic_to_shared(pointer); }

__device__ void fetch(Tile a, Tile b, const Matrices* m, int k) {
  __syncthreads();
  for (int i = threadIdx.x; i < TILE * DEPTH / 8; i += THREADS) {
    int row = i / (DEPTH / 8), chunk = i % (DEPTH / 8);
    auto copy = [&](Tile to, const half* from) {
      asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(shared_address(to[row / 8][chunk][row % 8])),
                   "l"(from + k + 8 * chunk));
    };
    copy(a, m->a[blockIdx.y * TILE + row]);
    copy(b, m->b[blockIdx.x * TILE + row]);
  }
  asm volatile("cp.async.wait_all; fence.proxy.async;" ::: "memory");
  __syncthreads();
}

// Stores the fragment of 16 rows by 8 columns that starts at a place in the block's tile.
__device__ void store(Matrices* m, int row, int column, const float* d) {
  row += blockIdx.y * TILE + threadIdx.x % 32 / 4, column += blockIdx.x * TILE + threadIdx.x % 4 * 2;
  *(float2*)&m->c[row][column] = {d[0], d[1]};
  *(float2*)&m->c[row + 8][column] = {d[2], d[3]};
}

__device__ void load_blocks(unsigned* r, const half* row) {
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0,%1,%2,%3}, [%4];"
               : "=r"(r[0]), "=r"(r[1]), "=r"(r[2]), "=r"(r[3]) : "r"(shared_address(row)));
}

#define FOUR(d) "+f"((d)[0]), "+f"((d)[1]), "+f"((d)[2]), "+f"((d)[3])

// Each warp takes a quarter of the tile, 32 by 32.
extern "C" __global__ void mma(Matrices* m) {
  __shared__ __align__(128) Tile a, b;
  int lane = threadIdx.x % 32, top = threadIdx.x / 64 * 4, left = threadIdx.x / 32 % 2 * 4;
  float d[2][4][4] = {};
#pragma unroll 1
  for (int k = 0; k < SIDE; k += DEPTH) {
    fetch(a, b, m, k);
    for (int step = 0; step < DEPTH / 8; step += 2) {
      unsigned x[2][4], y[8];
      for (int i = 0; i < 2; i++) {
        load_blocks(x[i], a[top + 2 * i + lane / 8 % 2][step + lane / 16][lane % 8]);
        load_blocks(y + 4 * i, b[left + 2 * i + lane / 16][step + lane / 8 % 2][lane % 8]);
      }
      for (int i = 0; i < 2; i++)
        for (int j = 0; j < 4; j++)
          asm volatile("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
                       : FOUR(d[i][j])
                       : "r"(x[i][0]), "r"(x[i][1]), "r"(x[i][2]), "r"(x[i][3]), "r"(y[2 * j]), "r"(y[2 * j + 1]));
    }
  }
  for (int i = 0; i < 2; i++)
    for (int j = 0; j < 4; j++) store(m, 8 * top + 16 * i, 8 * (left + j), d[i][j]);
}

__device__ unsigned long long descriptor(Tile tile, int step) {
  return shared_address(tile[0][step]) / 16 | sizeof tile[0][0] / 16 << 16 | sizeof tile[0] / 16 << 32;
}

extern "C" __global__ void wgmma(Matrices* m) {
  __shared__ __align__(128) Tile a, b;
  float d[8][4] = {};
#pragma unroll 1
  for (int k = 0; k < SIDE; k += DEPTH) {
    fetch(a, b, m, k);
    asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
    for (int step = 0; step < DEPTH / 8; step += 2)
      asm volatile("wgmma.mma_async.sync.aligned.m64n64k16.f32.f16.f16 {%0,%1,%2,%3,%4,%5,%6,%7,%8,%9,%10,%11,%12,%13,%14,%15,"
                   "%16,%17,%18,%19,%20,%21,%22,%23,%24,%25,%26,%27,%28,%29,%30,%31}, %32, %33, 1, 1, 1, 0, 0;"
                   : FOUR(d[0]), FOUR(d[1]), FOUR(d[2]), FOUR(d[3]), FOUR(d[4]), FOUR(d[5]), FOUR(d[6]), FOUR(d[7])
                   : "l"(descriptor(a, step)), "l"(descriptor(b, step)));
    asm volatile("wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;" ::: "memory");
  }
  for (int j = 0; j < 8; j++) store(m, threadIdx.x / 32 * 16, 8 * j, d[j]);
}
