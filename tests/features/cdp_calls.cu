// The device runtime's rarer calls, and its answers to bad arguments.
// nvcc: -O2 -std=c++17 -arch=sm_90 -rdc=true -lcudadevrt
#include <cstdio>
#include <cuda_runtime.h>

#define SHOW(call) do { int status = (call), last = cudaGetLastError(); printf("%s: %d %d\n", #call, status, last); } while (0)
#define LAUNCH(...) do { __VA_ARGS__; printf("%s: %d\n", #__VA_ARGS__, (int)cudaGetLastError()); } while (0)

__global__ void store(int* p, int value) { *p = value; }
__global__ void __launch_bounds__(64) bounded() {}
__global__ void with_shared(int* p) { __shared__ int s[100]; s[threadIdx.x] = *p; __syncthreads(); *p = s[99 - threadIdx.x]; }
__global__ void nothing() {}
__global__ void opted_in() {}

__global__ void queries(int* v) {
  size_t size = 0;
  SHOW(cudaGetDeviceCount(v));
  SHOW(cudaRuntimeGetVersion(v + 1));
  SHOW(cudaDeviceGetCacheConfig((cudaFuncCache*)(v + 2)));
  SHOW(cudaDeviceGetAttribute(v + 3, (cudaDeviceAttr)9999, 0));
  SHOW(cudaDeviceGetAttribute(v + 3, cudaDevAttrWarpSize, 7));
  SHOW(cudaDeviceGetAttribute(v + 3, cudaDevAttrMultiProcessorCount, 0));
  SHOW(cudaOccupancyMaxActiveBlocksPerMultiprocessor(v + 4, (void*)nothing, 256, 0));
  printf("values: %d %d %d %d %d\n", v[0], v[1], v[2], v[3], v[4]);
  for (int limit : {0, 2, 3, 4, 5, 99}) {
    size = 0;
    int status = cudaDeviceGetLimit(&size, (cudaLimit)limit);
    printf("limit %d: %d %d %d\n", limit, status, (int)cudaGetLastError(), limit ? (int)size : 0);
  }
  cudaFuncAttributes a;
  memset(&a, 0x55, sizeof a);
  SHOW(cudaFuncGetAttributes(&a, (void*)with_shared));
  printf("attributes: %d %d %d %d %x %x\n", (int)a.sharedSizeBytes, a.maxThreadsPerBlock, a.ptxVersion, a.binaryVersion, a.cacheModeCA, a.maxDynamicSharedSizeBytes);
  printf("%s / %s\n", cudaGetErrorName((cudaError_t)69), cudaGetErrorString((cudaError_t)69));
  printf("%s / %s\n", cudaGetErrorName((cudaError_t)9876), cudaGetErrorString((cudaError_t)9876));
}
__global__ void refusals(int* v) {
  cudaStream_t s;
  cudaEvent_t e;
  void* p;
  SHOW(cudaStreamCreateWithFlags(&s, 2));
  SHOW(cudaStreamCreateWithFlags(&s, cudaStreamNonBlocking));
  SHOW(cudaEventCreateWithFlags(&e, cudaEventDisableTiming | cudaEventBlockingSync));
  SHOW(cudaEventCreateWithFlags(&e, cudaEventDisableTiming));
  SHOW(cudaStreamWaitEvent(s, e, 0));
  SHOW(cudaEventRecord(e, 0));
  SHOW(cudaStreamWaitEvent(s, e, 4));
  SHOW(cudaEventRecord(e, cudaStreamTailLaunch));
  SHOW(cudaEventRecord(e, cudaStreamFireAndForget));
  SHOW(cudaStreamWaitEvent(cudaStreamTailLaunch, e, 0));
  SHOW(cudaStreamWaitEvent(cudaStreamFireAndForget, e, 0));
  SHOW(cudaMemcpyAsync(v, v + 1, 4, cudaMemcpyHostToDevice));
  SHOW(cudaMemcpyAsync(v, v + 1, 4, cudaMemcpyDefault));
  SHOW(cudaMemcpyAsync(v, v + 1, 0, cudaMemcpyDeviceToDevice));
  SHOW(cudaMemcpy2DAsync(v, 4, v + 8, 4, 8, 2, cudaMemcpyDeviceToDevice));
  SHOW(cudaMalloc(&p, 1ull << 40));
  SHOW(cudaMalloc(&p, 0));
  SHOW(cudaFree(nullptr));
  LAUNCH(bounded<<<1, 128>>>());
  LAUNCH(nothing<<<1, 1, 60000>>>());
  LAUNCH(opted_in<<<1, 1, 60000>>>());
  LAUNCH(nothing<<<dim3(1, 70000), 1>>>());
  LAUNCH(nothing<<<1, 1, 0, cudaStreamPerThread>>>());
  LAUNCH(nothing<<<1, 1, 0, cudaStreamLegacy>>>());
}
__global__ void old_launch(int* v) {
  struct Params { int* p; int value; };
  Params* params = (Params*)cudaGetParameterBuffer(alignof(Params), sizeof(Params));
  *params = {v, 77};
  SHOW(cudaLaunchDevice((void*)store, params, dim3(1), dim3(1), 0, 0));
}
__global__ void boxes(unsigned char* a, unsigned char* b) {
  cudaMemcpy3DParms copy = {};
  copy.srcPtr = {a, 8, 8, 4}, copy.dstPtr = {b, 4, 4, 2};
  copy.srcPos = {1, 1, 0}, copy.dstPos = {1, 0, 1}, copy.extent = {2, 2, 2}, copy.kind = cudaMemcpyDeviceToDevice;
  SHOW(cudaMemcpy3DAsync(&copy));
  SHOW(cudaMemset2DAsync(a, 8, 0, 3, 2));
  SHOW(cudaMemset3DAsync(cudaPitchedPtr{a + 20, 4, 4, 3}, 0, cudaExtent{1, 2, 2}));
}
__global__ void faulty_child() { store<<<1, 1>>>(nullptr, 1); }

void finish(const char* label) { printf("%s: %s\n", label, cudaGetErrorName(cudaDeviceSynchronize())); }
int main() {
  int* v;
  unsigned char* bytes;
  cudaMallocManaged(&v, 256), cudaMallocManaged(&bytes, 96);
  cudaFuncSetAttribute(opted_in, cudaFuncAttributeMaxDynamicSharedMemorySize, 65536);
  queries<<<1, 1>>>(v), finish("queries");
  old_launch<<<1, 1>>>(v), finish("old_launch"), printf("stored: %d\n", *v);
  for (int i = 0; i < 96; i++) bytes[i] = i < 64 ? i + 1 : 0;
  boxes<<<1, 1>>>(bytes, bytes + 64), finish("boxes");
  for (int i = 0; i < 96; i++) printf("%d%c", bytes[i], i % 32 == 31 ? '\n' : ' ');
  refusals<<<1, 1>>>(v), finish("refusals");
  faulty_child<<<1, 1>>>(), finish("faulty_child");
}
