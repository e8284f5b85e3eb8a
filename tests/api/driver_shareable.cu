// Memory that is shared by file descriptor, read-only mappings, batches, and kernels that need many registers.
// nvcc: -O2 -std=c++17 -arch=sm_90 -lcuda
#include <sys/wait.h>

#include "driver.h"

constexpr size_t GRANULE = 2 << 20;
constexpr auto BY_FILE = CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;
constexpr CUmemLocation DEVICE = {CU_MEM_LOCATION_TYPE_DEVICE, 0};

__global__ void move(int* to, const int* from) { *to = *from + 1; }

__global__ void crowded(volatile float* p) {
  float kept[100];
#pragma unroll
  for (int i = 0; i < 100; i++) kept[i] = p[i];
#pragma unroll
  for (int i = 0; i < 100; i++) p[i] = kept[99 - i];
}

static CUdeviceptr mapped(CUmemGenericAllocationHandle handle, CUmemAccess_flags rights) {
  CUdeviceptr start;
  CUmemAccessDesc access = {DEVICE, rights};
  OK(cuMemAddressReserve(&start, GRANULE, 0, 0, 0));
  OK(cuMemMap(start, GRANULE, 0, handle, 0));
  OK(cuMemSetAccess(start, GRANULE, &access, 1));
  return start;
}

static uint64_t attribute(CUpointer_attribute which, CUdeviceptr p) {
  uint64_t value = 0;
  return cuPointerGetAttribute(&value, which, p) ? 999 : value;
}

static void describe(const char* label, CUdeviceptr p) {
  put(label, attribute(CU_POINTER_ATTRIBUTE_IS_LEGACY_CUDA_IPC_CAPABLE, p), attribute(CU_POINTER_ATTRIBUTE_ALLOWED_HANDLE_TYPES, p),
      attribute(CU_POINTER_ATTRIBUTE_ACCESS_FLAGS, p), attribute(CU_POINTER_ATTRIBUTE_MAPPING_SIZE, p),
      attribute(CU_POINTER_ATTRIBUTE_MAPPING_BASE_ADDR, p) == p / GRANULE * GRANULE);
}

// The other process: it inherits both descriptors, and reads the pool's pointer from its input.
static int import(int memory_file, int pool_file) {
  use_primary_context();
  CUmemGenericAllocationHandle handle;
  SHOW("import memory", cuMemImportFromShareableHandle(&handle, (void*)(intptr_t)memory_file, BY_FILE));
  CUdeviceptr shared = mapped(handle, CU_MEM_ACCESS_FLAGS_PROT_READWRITE), pooled, own;
  CUmemoryPool pool;
  CUmemPoolPtrExportData data;
  if (read(0, &data, sizeof data) != sizeof data) return 1;
  SHOW("import pool", cuMemPoolImportFromShareableHandle(&pool, (void*)(intptr_t)pool_file, BY_FILE, 0));
  CUmemAccessDesc access = {DEVICE, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
  OK(cuMemPoolSetAccess(pool, &access, 1));
  SHOW("allocate from it", cuMemAllocFromPoolAsync(&own, 4, pool, 0));
  SHOW("import pointer", cuMemPoolImportPointer(&pooled, pool, &data), fetch<int>(pooled, 2));
  move<<<1, 1>>>((int*)pooled + 1, (int*)shared);
  move<<<1, 1>>>((int*)shared + 1, (int*)pooled);
  SHOW("free the import", cuMemFreeAsync(pooled, 0), cuCtxSynchronize());
  return 0;
}

static void batches() {
  CUdeviceptr words = cleared(16);
  CUstreamBatchMemOpParams ops[3] = {};
  ops[0].writeValue = {CU_STREAM_MEM_OP_WRITE_VALUE_32, words, {7}};
  ops[1].waitValue = {CU_STREAM_MEM_OP_WAIT_VALUE_32, words, {7}, CU_STREAM_WAIT_VALUE_EQ};
  ops[2].writeValue = {CU_STREAM_MEM_OP_WRITE_VALUE_64, words + 8};
  ops[2].writeValue.value64 = 0x200000001;
  SHOW("a batch of words", cuStreamBatchMemOp(0, 3, ops, 0), fetch<int>(words, 4));
  ops[1].operation = (CUstreamBatchMemOpType)99;
  SHOW("an unknown operation", cuStreamBatchMemOp(0, 3, ops, 0));

  CUstream stream;
  CUdeviceptr managed;
  CUmemLocation place = DEVICE;
  size_t bytes = 4096, first = 0;
  int last;
  OK(cuStreamCreate(&stream, 0));
  OK(cuMemAllocManaged(&managed, bytes, CU_MEM_ATTACH_GLOBAL));
  SHOW("a batch of prefetches", cuMemPrefetchBatchAsync(&managed, &bytes, 1, &place, &first, 1, 0, stream), cuCtxSynchronize());
  SHOW("last prefetch", cuMemRangeGetAttribute(&last, 4, CU_MEM_RANGE_ATTRIBUTE_LAST_PREFETCH_LOCATION, managed, bytes), last);
  SHOW("a batch of discards", cuMemDiscardBatchAsync(&managed, &bytes, 1, 0, stream));
  SHOW("discarding device memory", cuMemDiscardBatchAsync(&words, &bytes, 1, 0, stream));
}

static void registers() {
  cudaFuncAttributes attributes;
  int blocks;
  SHOW("over 100 registers, most threads", cudaFuncGetAttributes(&attributes, crowded), attributes.numRegs > 100, attributes.maxThreadsPerBlock);
  SHOW("blocks of 256", cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, crowded, 256, 0), blocks);
  for (int threads : {attributes.maxThreadsPerBlock, 1024}) {
    crowded<<<1, threads>>>(zeroed<float>(100));
    put("launch", threads, cudaGetLastError());
  }
  CUfunction f;
  CUfunctionLoadingState state;
  OK(cudaGetFuncBySymbol(&f, (void*)crowded));
  SHOW("the driver's launch", launch(f, 1024, 0, cleared(400)));
  SHOW("load", cuFuncLoad(f));
  SHOW("is loaded", cuFuncIsLoaded(&state, f), state);
}

int main(int argc, char** argv) {
  if (argc == 3) return import(atoi(argv[1]), atoi(argv[2]));
  use_primary_context();
  batches();
  registers();

  CUmemAllocationProp plain = {CU_MEM_ALLOCATION_TYPE_PINNED, {}, DEVICE}, shareable = plain, squeezed = plain, got;
  shareable.requestedHandleTypes = BY_FILE;
  squeezed.allocFlags.compressionType = CU_MEM_ALLOCATION_COMP_GENERIC;
  CUmemGenericAllocationHandle handle;
  int memory_file, pool_file, ends[2];
  for (auto* wanted : {&plain, &squeezed, &shareable}) {
    OK(cuMemCreate(&handle, GRANULE, wanted, 0));
    SHOW("handle types, compression", cuMemGetAllocationPropertiesFromHandle(&got, handle), got.requestedHandleTypes, got.allocFlags.compressionType);
    SHOW("export", cuMemExportToShareableHandle(&memory_file, handle, BY_FILE, 0));
  }
  CUdeviceptr shared = mapped(handle, CU_MEM_ACCESS_FLAGS_PROT_READWRITE), pooled, own = cleared(GRANULE);
  OK(cuMemsetD32(shared, 10, 2));

  CUmemoryPool pool, usual;
  CUmemPoolProps properties = {CU_MEM_ALLOCATION_TYPE_PINNED, BY_FILE, DEVICE};
  CUmemPoolPtrExportData data;
  CUmemLocation place = DEVICE;
  OK(cuDeviceGetDefaultMemPool(&usual, 0));
  SHOW("the default pool by place", cuMemGetDefaultMemPool(&pool, &place, CU_MEM_ALLOCATION_TYPE_PINNED), pool == usual);
  SHOW("the current pool by place", cuMemGetMemPool(&pool, &place, CU_MEM_ALLOCATION_TYPE_PINNED), pool == usual);
  SHOW("export the default pool", cuMemPoolExportToShareableHandle(&pool_file, usual, BY_FILE, 0));
  OK(cuMemPoolCreate(&pool, &properties));
  SHOW("export a pool", cuMemPoolExportToShareableHandle(&pool_file, pool, BY_FILE, 0));
  OK(cuMemAllocFromPoolAsync(&pooled, 8, pool, 0));
  OK(cuMemsetD32(pooled, 20, 2));
  SHOW("export plain memory's pointer", cuMemPoolExportPointer(&data, own));
  SHOW("export a pointer", cuMemPoolExportPointer(&data, pooled), cuCtxSynchronize());

  const std::string files[] = {std::to_string(dup(memory_file)), std::to_string(dup(pool_file))};
  if (pipe(ends) || write(ends[1], &data, sizeof data) != sizeof data) return 1;
  if (fork() == 0) dup2(ends[0], 0), execl("/proc/self/exe", argv[0], files[0].c_str(), files[1].c_str(), nullptr), _exit(1);
  wait(nullptr);
  put("what the other process wrote", fetch<int>(shared, 2), fetch<int>(pooled, 2));

  CUdeviceptr read_only = mapped(handle, CU_MEM_ACCESS_FLAGS_PROT_READ);
  describe("plain: old IPC, handle types, access, mapping's size and start", own);
  describe("shareable", shared);
  describe("read-only", read_only);
  move<<<1, 1>>>((int*)own, (int*)read_only);
  SHOW("a kernel reads it", cuCtxSynchronize(), fetch<int>(own, 1));
  SHOW("a copy reads it", cuMemcpyDtoD(own, read_only, 4), fetch<int>(own, 1));
  SHOW("a copy writes it", cuMemcpyDtoD(read_only, own + 8, 4), cuCtxSynchronize());
  SHOW("a fill writes it", cuMemsetD32(read_only, 1, 1), cuCtxSynchronize());
  move<<<1, 1>>>((int*)read_only, (int*)own);
  SHOW("a kernel writes it", cuCtxSynchronize());
}
