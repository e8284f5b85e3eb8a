// nvcc: -O2 -std=c++17 -gencode=arch=compute_90a,code=[sm_90a,compute_90a]
// Addresses in a cluster, its launch attributes, a wait that gives up, and tensor maps that a kernel builds and multicasts through.
#include <cooperative_groups.h>
#include <cuda.h>
#include <cudaTypedefs.h>
#include "common.h"
namespace cg = cooperative_groups;

#define PTX(text, ...) asm volatile(text ::__VA_ARGS__ : "memory")
#define REG(name) ({ u32 r; asm volatile("mov.u32 %0, %%" #name ";" : "=r"(r)); r; })
__device__ u32 remote(const void* p, int rank) { u32 a; asm("mapa.shared::cluster.u32 %0, %1, %2;" : "=r"(a) : "r"(smem_addr(p)), "r"(rank)); return a; }
__device__ u32 load(u32 address) { u32 v; asm volatile("ld.shared::cluster.u32 %0, [%1];" : "=r"(v) : "r"(address) : "memory"); return v; }
__device__ void wait(u64* bar) { PTX("{ .reg .pred p; AGAIN: mbarrier.try_wait.parity.shared.b64 p, [%0], 0; @!p bra AGAIN; }", "r"(smem_addr(bar))); }

template <class Kernel, class... Args> int launch(Kernel kernel, int blocks, int cluster, Args... args) {
  cudaLaunchAttribute attr{};
  attr.id = cudaLaunchAttributeClusterDimension, attr.val.clusterDim = {(u32)cluster, 1, 1};
  cudaLaunchConfig_t config{dim3(blocks), dim3(1), 200, nullptr, &attr, cluster > 0};
  cudaLaunchKernelEx(&config, kernel, args...);
  return cudaGetLastError();
}
__global__ void sizes(u32* out) {
  __shared__ volatile u8 s[1000];
  s[threadIdx.x] = 1;
  if (blockIdx.x == 1) for (u32 x : {REG(reserved_smem_offset_begin), REG(reserved_smem_offset_end), REG(reserved_smem_offset_cap),
                                     REG(total_smem_size), REG(aggr_smem_size), REG(cluster_nctarank), __clusterDimIsSpecified()}) *out++ = x;
}
__global__ void __cluster_dims__(4) addresses(u32* out) {
  __shared__ u32 s[4];
  auto c = cg::this_cluster();
  s[0] = 100 + blockIdx.x, s[1] = smem_addr(s), s[2] = 1;
  c.sync();
  if (blockIdx.x == 2) {
    *out++ = smem_addr(s), *out++ = remote(s, 3), *out++ = smem_addr(c.map_shared_rank(s + 1, 1));
    *out++ = load(load(remote(s + 1, 3))), *out++ = load(smem_addr(s) ^ 1 << 25);
    PTX("red.shared::cluster.add.f32 [%0], 0f00000001;", "r"(remote(s + 2, 0)));
    *out++ = load(remote(s + 2, 0)), *out++ = __isGlobal(c.map_shared_rank(s, 0));
  }
  c.sync();
}
__global__ void patient(int* out) {  // a wait that gives up is no deadlock
  __shared__ u64 bar;
  PTX("mbarrier.init.shared.b64 [%0], 2;", "r"(smem_addr(&bar)));
  int tries = 0, done = 0;
  for (; !done && tries < 20000; tries++)
    asm volatile("{ .reg .pred p; mbarrier.test_wait.parity.shared.b64 p, [%1], 0; selp.u32 %0, 1, 0, p; }" : "=r"(done) : "r"(smem_addr(&bar)) : "memory");
  *out = tries;
}
__global__ void build_map(CUtensorMap* map, const u16* tensor) {
  __shared__ __align__(128) u32 s[32];
  s[threadIdx.x] = 0;
  __syncwarp();
#define SET(field, type, value) PTX("tensormap.replace.tile." field ".shared::cta.b1024." type " [%0], " value ";", "r"(smem_addr(s)), "l"(tensor))
  if (threadIdx.x == 0) {
    SET("global_address", "b64", "%1"); SET("rank", "b32", "1"); SET("global_stride", "b64", "0, 128");
    SET("box_dim", "b32", "0, 32"); SET("box_dim", "b32", "1, 8"); SET("global_dim", "b32", "0, 50"); SET("global_dim", "b32", "1, 14");
    SET("element_stride", "b32", "0, 1"); SET("element_stride", "b32", "1, 1");
    SET("elemtype", "b32", "10"); SET("interleave_layout", "b32", "0"); SET("swizzle_mode", "b32", "2"); SET("fill_mode", "b32", "1");
  }
  __syncwarp();
  PTX("tensormap.cp_fenceproxy.global.shared::cta.tensormap::generic.release.gpu.sync.aligned [%0], [%1], 128;", "l"(map), "r"(smem_addr(s)));
}
__global__ void __cluster_dims__(2) halves(const CUtensorMap* map, u32* out) {  // each block loads a box for both, then adds it to the other's sum
  __shared__ __align__(1024) u32 s[2][128], sum[128];
  __shared__ u64 bar[2];
  auto c = cg::this_cluster();
  int t = threadIdx.x, r = c.block_rank();
  sum[t] = t;
  if (t < 2) PTX("mbarrier.init.shared.b64 [%0], 1; mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;", "r"(smem_addr(bar + t)), "r"(1024 >> t));
  PTX("fence.mbarrier_init.release.cluster; fence.proxy.async; fence.proxy.tensormap::generic.acquire.gpu [%0], 128;", "l"(map));
  c.sync();
  if (t == 0) PTX("cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster [%0], [%1, {24, %2}], [%3], %4;",
                  "r"(smem_addr(s[r])), "l"(map), "r"(r * 8), "r"(smem_addr(bar)), "h"(u16(3)));
  wait(bar);
  if (t == 0) PTX("cp.reduce.async.bulk.shared::cluster.shared::cta.mbarrier::complete_tx::bytes.add.u32 [%0], [%1], 512, [%2];",
                  "r"(remote(sum, r ^ 1)), "r"(smem_addr(s[r])), "r"(remote(bar + 1, r ^ 1)));
  wait(bar + 1);
  for (u32 x : {s[0][t], s[1][t], sum[t]}) out[r * 384 + t] = x, out += 128;
  c.sync();
}
__global__ void __cluster_dims__(2) two() {}
__global__ void __cluster_dims__() any_size() {}
__global__ void __launch_bounds__(32, 1, 2) at_most_two() {}

int main() {
  Dev<u32> facts(7), one(1), boxes(768);
  for (int cluster : {0, 1, 2}) { CK(launch(sizes, 2, cluster, facts.p)); list("sizes", facts.get()); }
  printf("required: %d", launch(two, 4, 2)), printf(" %d\n", launch(two, 4, 4));
  printf("explicit: %d", launch(any_size, 4, 0)), printf(" %d\n", launch(any_size, 4, 4));
  printf("bounded: %d", launch(at_most_two, 4, 2)), printf(" %d\n", launch(at_most_two, 4, 4));
  CK(cudaFuncSetAttribute(sizes, cudaFuncAttributeRequiredClusterWidth, 4));
  printf("one_side_set: %d\n", launch(sizes, 4, 0, facts.p));
  for (auto side : {cudaFuncAttributeRequiredClusterHeight, cudaFuncAttributeRequiredClusterDepth}) CK(cudaFuncSetAttribute(sizes, side, 1));
  CK(launch(sizes, 4, 0, facts.p));
  list("all_sides_set", facts.get());
  addresses<<<4, 1>>>(facts), list("addresses", facts.get());
  patient<<<1, 1>>>((int*)one.p), list("patient", one.get());

  Dev<u16> tensor(random_ints<u16>(1024, 0, 9999, 1)), other(random_ints<u16>(1024, 0, 9999, 2));
  Dev<CUtensorMap> map(1);
  build_map<<<1, 32>>>(map, tensor), halves<<<2, 128>>>(map, boxes), show("built_map", boxes.get());
  PFN_cuTensorMapReplaceAddress_v12000 replace_address;
  CK(cudaGetDriverEntryPointByVersion("cuTensorMapReplaceAddress", (void**)&replace_address, 12000, cudaEnableDefault));
  CUtensorMap copy = map.get()[0];
  printf("misaligned_address: %d\n", replace_address(&copy, other.p + 1));
  CK(replace_address(&copy, other.p));
  CK(cudaMemcpy(map, &copy, sizeof copy, cudaMemcpyHostToDevice));
  halves<<<2, 128>>>(map, boxes), show("replaced_address", boxes.get());
}
