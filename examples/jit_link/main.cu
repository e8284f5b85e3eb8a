// Links one kernel with each of several functions at run time, and integrates them over [0, 1].
// The files are named without a folder: warplift finds them through PTX_JIT_PATH.
#include <cstdio>
#include <cstdlib>
#include <cuda.h>
#include <numeric>
#include <vector>

static char error_log[4096];

static void check(CUresult status) {
  if (status == CUDA_SUCCESS) return;
  const char* name;
  cuGetErrorName(status, &name);
  fprintf(stderr, "%s\n%s\n", name, error_log);
  exit(1);
}

static CUmodule link_with(const char* integrand) {
  CUjit_option keys[] = {CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
  void* values[] = {error_log, (void*)sizeof error_log};
  CUlinkState link;
  check(cuLinkCreate(2, keys, values, &link));
  for (const char* file : {"sample.ptx", integrand})
    check(cuLinkAddFile(link, CU_JIT_INPUT_PTX, file, 0, nullptr, nullptr));
  void* image;
  CUmodule module;
  check(cuLinkComplete(link, &image, nullptr));
  check(cuModuleLoadData(&module, image));
  check(cuLinkDestroy(link));
  return module;
}

int main(int argc, char** argv) {
  constexpr int BLOCKS = 256, THREADS = 256;
  std::vector<double> samples(BLOCKS * THREADS);
  size_t bytes = samples.size() * sizeof(double);
  CUcontext context;
  CUdeviceptr out;
  check(cuInit(0));
  check(cuDevicePrimaryCtxRetain(&context, 0));
  check(cuCtxSetCurrent(context));
  check(cuMemAlloc(&out, bytes));

  for (int i = 1; i < argc; i++) {
    CUmodule module = link_with(argv[i]);
    CUfunction sample;
    void* args[] = {&out};
    check(cuModuleGetFunction(&sample, module, "sample"));
    check(cuLaunchKernel(sample, BLOCKS, 1, 1, THREADS, 1, 1, 0, nullptr, args, nullptr));
    check(cuMemcpyDtoH(samples.data(), out, bytes));
    check(cuModuleUnload(module));
    printf("%s: %.6f\n", argv[i], std::accumulate(samples.begin(), samples.end(), 0.0) / samples.size());
  }
}
