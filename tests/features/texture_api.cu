// Arrays, texture objects and surface objects in both APIs: what is refused, what the getters say, copies and queries.
// nvcc: -O2 -std=c++17 -arch=sm_90 -lcuda -Wno-deprecated-declarations
#include <cuda.h>
#include "common.h"

#define TRY(...) (printf("%s: %d\n", #__VA_ARGS__, (int)(__VA_ARGS__)), cudaGetLastError())
cudaChannelFormatDesc format(int x, int y, int z, int w, int kind) { return {x, y, z, w, (cudaChannelFormatKind)kind}; }
const auto F1 = format(32, 0, 0, 0, 2), I1 = format(32, 0, 0, 0, 0), U1 = format(32, 0, 0, 0, 1), B4 = format(8, 8, 8, 8, 1);
constexpr u32 LAYERED = 1, SURFACE = 2, CUBE = 4, GATHER = 8;

void describe(cudaArray_t a) {
  cudaChannelFormatDesc f;
  cudaExtent e;
  u32 flags;
  CUDA_ARRAY3D_DESCRIPTOR d;
  CUDA_ARRAY_DESCRIPTOR flat;
  CK(cudaArrayGetInfo(&f, &e, &flags, a));
  CK(cuArray3DGetDescriptor(&d, (CUarray)a));
  printf("  %d %d %d %d kind %d, %zu x %zu x %zu, flags %u; driver %#x x %u, flags %u; as 2D: %d\n", f.x, f.y, f.z, f.w, f.f, e.width, e.height, e.depth, flags,
         d.Format, d.NumChannels, d.Flags, cuArrayGetDescriptor(&flat, (CUarray)a));
}
int allocate(cudaChannelFormatDesc f, cudaExtent e, u32 flags = 0) {
  cudaArray_t a = nullptr;
  int status = cudaMalloc3DArray(&a, &f, e, flags);
  if (a) describe(a), cudaFreeArray(a);
  return status;
}
int allocate_flat(size_t width, size_t height, u32 flags) { cudaArray_t a; return cudaMallocArray(&a, &F1, width, height, flags); }
int allocate_levels(cudaExtent e, u32 levels, u32 flags = 0) {
  cudaMipmappedArray_t m = nullptr;
  if (int status = cudaMallocMipmappedArray(&m, &F1, e, levels, flags)) return status;
  cudaArray_t a, again;
  int level = 0, status;
  while (!(status = cudaGetMipmappedArrayLevel(&a, m, level))) describe(a), cudaGetMipmappedArrayLevel(&again, m, level++), failed |= a != again;
  printf("  past the last level: %d\n", status);
  return cudaFreeMipmappedArray(m);
}
int driver_allocate(CUDA_ARRAY3D_DESCRIPTOR d) {
  CUarray a;
  if (int status = cuArray3DCreate(&a, &d)) return status;
  describe((cudaArray_t)a);
  return cuArrayDestroy(a);
}
cudaArray_t array(cudaChannelFormatDesc f, cudaExtent e, u32 flags = 0) { cudaArray_t a; CK(cudaMalloc3DArray(&a, &f, e, flags)); return a; }
cudaResourceDesc of(cudaArray_t a) { cudaResourceDesc r{cudaResourceTypeArray}; r.res.array.array = a; return r; }
cudaResourceDesc levels(cudaExtent e, u32 count, u32 flags = 0) {
  cudaResourceDesc r{cudaResourceTypeMipmappedArray};
  CK(cudaMallocMipmappedArray(&r.res.mipmap.mipmap, &F1, e, count, flags));
  return r;
}
cudaResourceDesc linear(void* p, size_t bytes, cudaChannelFormatDesc f = F1) { cudaResourceDesc r{cudaResourceTypeLinear}; r.res.linear = {p, f, bytes}; return r; }
cudaResourceDesc pitched(void* p, size_t w, size_t h, size_t pitch) { cudaResourceDesc r{cudaResourceTypePitch2D}; r.res.pitch2D = {p, F1, w, h, pitch}; return r; }
cudaTextureDesc sampler(int filter = 0, int read = 0, int unit = 0, int mode = 1, int seamless = 0, int level_filter = 0) {
  cudaTextureDesc d{};
  d.filterMode = (cudaTextureFilterMode)filter, d.readMode = (cudaTextureReadMode)read, d.normalizedCoords = unit;
  d.addressMode[0] = (cudaTextureAddressMode)mode, d.seamlessCubemap = seamless, d.mipmapFilterMode = (cudaTextureFilterMode)level_filter;
  return d;
}
int texture(cudaResourceDesc r, cudaTextureDesc d = sampler()) { cudaTextureObject_t t; return cudaCreateTextureObject(&t, &r, &d, nullptr); }
int view(cudaResourceDesc r, cudaResourceViewDesc v, cudaTextureDesc d = sampler()) { cudaTextureObject_t t; return cudaCreateTextureObject(&t, &r, &d, &v); }
int surface(cudaResourceDesc r) { cudaSurfaceObject_t s; return cudaCreateSurfaceObject(&s, &r); }
int driver_texture(cudaArray_t a, int filter, u32 flags) {
  CUDA_RESOURCE_DESC r{CU_RESOURCE_TYPE_ARRAY};
  CUDA_TEXTURE_DESC d{};
  CUtexObject t;
  r.res.array.hArray = (CUarray)a, d.filterMode = (CUfilter_mode)filter, d.flags = flags;
  if (int status = cuTexObjectCreate(&t, &r, &d, nullptr)) return status;
  cudaTextureDesc back;
  CK(cudaGetTextureObjectTextureDesc(&back, t));
  printf("  read mode %d\n", back.readMode);
  return cuTexObjectDestroy(t);
}
template <class T> T zeroed() { T value; memset(&value, 0, sizeof value); return value; }
template <class T> void words(const char* label, const T& value, size_t bytes = sizeof(T), size_t skip = 0) { list(label, vector<u32>((u32*)&value + skip / 4, (u32*)&value + bytes / 4)); }

void arrays() {
  TRY(allocate(F1, {0, 0, 0})), TRY(allocate(F1, {0, 4, 0})), TRY(allocate(F1, {4, 0, 0})), TRY(allocate(F1, {4, 0, 2})), TRY(allocate(F1, {4, 1, 1}));
  TRY(allocate(F1, {4, 0, 2}, LAYERED)), TRY(allocate(F1, {4, 4, 0}, LAYERED)), TRY(allocate(F1, {4, 4, 2049}, LAYERED)), TRY(allocate(F1, {4, 4, 6}, CUBE));
  TRY(allocate(F1, {4, 3, 6}, CUBE)), TRY(allocate(F1, {4, 4, 12}, CUBE)), TRY(allocate(F1, {4, 4, 12}, CUBE | LAYERED)), TRY(allocate(F1, {4, 4, 8}, CUBE | LAYERED));
  TRY(allocate(F1, {4, 4, 0}, GATHER | SURFACE)), TRY(allocate(F1, {4, 0, 0}, GATHER)), TRY(allocate(F1, {4, 4, 4}, GATHER)), TRY(allocate(F1, {4, 4, 0}, 0x1000));
  TRY(allocate(F1, {131072, 0, 0})), TRY(allocate(F1, {131073, 0, 0})), TRY(allocate(F1, {32769, 0, 0}, SURFACE)), TRY(allocate(F1, {1, 65537, 0})), TRY(allocate(F1, {32769, 1, 0}, GATHER));
  TRY(allocate(F1, {1, 1, 32768})), TRY(allocate(F1, {1, 1, 32769})), TRY(allocate(F1, {16385, 1, 1})), TRY(allocate(F1, {16384, 16384, 16384}));
  TRY(allocate(format(32, 32, 32, 0, 2), {4})), TRY(allocate(format(8, 0, 0, 0, 2), {4})), TRY(allocate(format(8, 16, 0, 0, 1), {4})), TRY(allocate(format(64, 0, 0, 0, 2), {4}));
  TRY(allocate(format(16, 16, 0, 0, 2), {4})), TRY(allocate(format(32, 0, 0, 0, 3), {4})), TRY(allocate(format(8, 8, 0, 0, 6), {4})), TRY(allocate(format(8, 0, 0, 0, 6), {4}));
  TRY(allocate(format(16, 16, 16, 16, 16), {4}));
  TRY(allocate_flat(4, 4, LAYERED)), TRY(allocate_flat(0, 4, 0)), TRY(allocate_flat(4, 0, SURFACE));
  TRY(allocate_levels({9, 4, 0}, 99)), TRY(allocate_levels({4, 0, 0}, 0)), TRY(allocate_levels({2, 2, 8}, 9)), TRY(allocate_levels({2, 2, 8}, 9, LAYERED));
  TRY(allocate_levels({2, 2, 6}, 9, CUBE | SURFACE)), TRY(allocate_levels({32769, 1, 0}, 2)), TRY(allocate_levels({4, 4, 0}, 2, GATHER));
  TRY(driver_allocate({4, 4, 0, CU_AD_FORMAT_HALF, 2})), TRY(driver_allocate({4, 4, 0, CU_AD_FORMAT_FLOAT, 3})), TRY(driver_allocate({0, 4, 0, CU_AD_FORMAT_FLOAT, 1}));
  TRY(driver_allocate({4, 4, 0, (CUarray_format)5, 1})), TRY(driver_allocate({4, 4, 0, CU_AD_FORMAT_UNORM_INT8X4, 4})), TRY(driver_allocate({4, 4, 0, CU_AD_FORMAT_UNORM_INT8X4, 1}));
  cudaChannelFormatDesc f;
  cudaArrayMemoryRequirements needs;
  cudaArraySparseProperties sparse;
  cudaArray_t a = array(F1, {4, 4}), plane;
  TRY(cudaFreeArray(nullptr)), TRY(cudaFreeMipmappedArray(nullptr)), TRY(cuArrayDestroy(nullptr)), TRY(cudaGetChannelDesc(&f, nullptr)), TRY(cudaGetChannelDesc(&f, a));
  TRY(cudaArrayGetMemoryRequirements(&needs, a, 0)), TRY(cudaArrayGetSparseProperties(&sparse, a)), TRY(cudaArrayGetPlane(&plane, a, 0));
  size_t width;
  TRY(cudaDeviceGetTexture1DLinearMaxWidth(&width, &B4, 0)), printf("  %zu\n", width);
  TRY(cuDeviceGetTexture1DLinearMaxWidth(&width, CU_AD_FORMAT_FLOAT, 4, 0)), printf("  %zu\n", width);
  TRY(cuDeviceGetTexture1DLinearMaxWidth(&width, CU_AD_FORMAT_UNSIGNED_INT8, 1, 0)), printf("  %zu\n", width);
}

void objects() {
  Dev<char> memory(4096);
  char* p = memory.p;
  alignas(512) static char pageable[512];
  auto floats = array(F1, {4, 4}), ints = array(I1, {4, 4}), bytes = array(B4, {4, 4}), writable = array(F1, {4, 4}, SURFACE), layers = array(F1, {4, 4, 3}, LAYERED);
  TRY(texture(of(nullptr))), TRY(texture({(cudaResourceType)7})), TRY(texture(of(floats), sampler(0, 1))), TRY(texture(of(ints), sampler(0, 1))), TRY(texture(of(ints), sampler(1, 1)));
  TRY(texture(of(array(format(16, 0, 0, 0, 2), {4})), sampler(0, 1)));
  TRY(texture(of(bytes), sampler(1, 0))), TRY(texture(of(bytes), sampler(0, 0, 0, 1, 0, 1))), TRY(texture(of(floats), sampler(2))), TRY(texture(of(floats), sampler(0, 2))), TRY(texture(of(floats), sampler(0, 0, 1, 4)));
  TRY(texture(of(floats), sampler(0, 0, 1, 1, 1))), TRY(texture(levels({4, 4}, 2)));
  TRY(texture(linear(p + 4, 64))), TRY(texture(linear(p + 16, 64))), TRY(texture(linear(p + 256, 64))), TRY(texture(linear(p + 512, 63))), TRY(texture(linear(p, 0))), TRY(texture(linear(nullptr, 64))), TRY(texture(linear(nullptr, 0)));
  TRY(texture(linear(p, 8192))), TRY(texture(linear(p, 1ull << 31))), TRY(texture(linear(pageable, 64))), TRY(texture(linear(p, 64, I1), sampler(1))), TRY(texture(linear(p, 48, format(32, 32, 32, 0, 2))));
  TRY(texture(pitched(p, 4, 4, 32))), TRY(texture(pitched(p, 4, 4, 16))), TRY(texture(pitched(p, 9, 4, 32))), TRY(texture(pitched(p + 32, 4, 4, 32))), TRY(texture(pitched(p, 0, 4, 32))), TRY(texture(pitched(p, 4, 0, 32)));
  TRY(texture(pitched(p, 4, 400, 32))), TRY(texture(pitched(p, 4, 65001, 32)));
  TRY(view(of(floats), {cudaResViewFormatNone, 4, 4})), TRY(view(of(floats), {cudaResViewFormatUnsignedShort2, 4, 4})), TRY(view(of(floats), {cudaResViewFormatFloat2, 4, 4}));
  TRY(view(of(floats), {cudaResViewFormatFloat1, 2, 4})), TRY(view(of(floats), {cudaResViewFormatFloat1, 4, 4, 1})), TRY(view(of(floats), {cudaResViewFormatFloat1, 4, 4, 0, 0, 1})), TRY(view(of(floats), {cudaResViewFormatFloat1, 4, 4, 0, 0, 0, 0, 1}));
  TRY(view(of(layers), {cudaResViewFormatFloat1, 4, 4, 3, 0, 0, 1, 3})), TRY(view(of(layers), {cudaResViewFormatFloat1, 4, 4, 3, 0, 0, 2, 1})), TRY(view(linear(p, 64), {cudaResViewFormatFloat1, 16}));
  TRY(view(of(floats), {cudaResViewFormatUnsignedChar4, 4, 4}, sampler(1, 1))), TRY(view(of(ints), {cudaResViewFormatFloat1, 4, 4}, sampler(1)));
  TRY(surface(of(floats))), TRY(surface(of(writable))), TRY(surface(of(nullptr))), TRY(surface(linear(p, 64))), TRY(surface(pitched(p, 4, 4, 32))), TRY(surface(levels({4, 4}, 2, SURFACE)));
  TRY(driver_texture(floats, 0, 0)), TRY(driver_texture(ints, 0, 0)), TRY(driver_texture(bytes, 0, 0)), TRY(driver_texture(bytes, 0, 1)), TRY(driver_texture(ints, 1, 1)), TRY(driver_texture(bytes, 1, 1)), TRY(driver_texture(floats, 0, 0x1000));
  TRY(cudaDestroyTextureObject(0)), TRY(cudaDestroySurfaceObject(0)), TRY(cuTexObjectDestroy(0));

  auto d = sampler(1, 0, 0, 0);
  d.addressMode[1] = cudaAddressModeBorder, d.sRGB = 5, d.maxAnisotropy = 99, d.mipmapLevelBias = 0.3f, d.minMipmapLevelClamp = 1, d.maxMipmapLevelClamp = 2, d.disableTrilinearOptimization = 1;
  for (auto r : {of(floats), linear(p, 64), pitched(p, 4, 3, 64)}) {
    cudaTextureObject_t t;
    cudaResourceDesc resource = zeroed<cudaResourceDesc>();
    cudaTextureDesc back{};
    cudaResourceViewDesc v{};
    CUDA_RESOURCE_DESC driver_resource = zeroed<CUDA_RESOURCE_DESC>();
    CUDA_TEXTURE_DESC driver_back{};
    CK(cudaCreateTextureObject(&t, &r, &d, nullptr));
    CK(cudaGetTextureObjectResourceDesc(&resource, t)); CK(cudaGetTextureObjectTextureDesc(&back, t));
    CK(cuTexObjectGetResourceDesc(&driver_resource, t)); CK(cuTexObjectGetTextureDesc(&driver_back, t));
    check("same resource", resource.resType == r.resType && resource.res.array.array == r.res.array.array && driver_resource.res.array.hArray == (CUarray)r.res.array.array);
    back.borderColor[0] = 0;  // NVIDIA's runtime leaves rubbish here.
    words("resource", resource, 64, 16), words("driver resource", driver_resource, 64, 16), words("sampler", back), words("driver sampler", driver_back, 56);
    TRY(cudaGetTextureObjectResourceViewDesc(&v, t));
    TRY(cudaDestroyTextureObject(t));
  }
  cudaTextureObject_t t;
  cudaSurfaceObject_t s;
  cudaResourceViewDesc v{cudaResViewFormatFloat1, 4, 4, 3, 0, 0, 1, 2}, v_back{};
  cudaResourceDesc r = of(layers), r_back;
  CK(cudaCreateTextureObject(&t, &r, &d, &v)); CK(cudaGetTextureObjectResourceViewDesc(&v_back, t));
  check("same view", v_back.format == v.format && !memcmp(&v_back.width, &v.width, 40));
  r = of(writable);
  CK(cudaCreateSurfaceObject(&s, &r)); CK(cudaGetSurfaceObjectResourceDesc(&r_back, s));
  check("same array", r_back.res.array.array == writable);
}

int copy_box(cudaArray_t to, cudaPos to_at, cudaArray_t from, cudaPos from_at, cudaPitchedPtr host, cudaExtent e, int kind) {
  cudaMemcpy3DParms p{from, from_at, from ? cudaPitchedPtr{} : host, to, to_at, to ? cudaPitchedPtr{} : host, e, (cudaMemcpyKind)kind};
  return cudaMemcpy3D(&p);
}
void copies() {
  vector<int> host(256), zeros(256);
  for (int i = 0; i < 256; i++) host[i] = i + 1;
  Dev<int> device(host);
  int *h = host.data(), *d = device.p;
  auto a = array(I1, {4, 3}), b = array(I1, {6, 2}), line = array(I1, {12}), box = array(I1, {3, 2, 2}), shorts = array(format(16, 0, 0, 0, 0), {8, 3});
  const auto IN = cudaMemcpyHostToDevice, OUT = cudaMemcpyDeviceToHost, ON = cudaMemcpyDeviceToDevice;
  auto whole = [](cudaArray_t a, int* values, bool reads) {
    cudaExtent e;
    CK(cudaArrayGetInfo(nullptr, &e, nullptr, a));
    e = {e.width, e.height ? e.height : 1, e.depth ? e.depth : 1};
    CK(copy_box(reads ? nullptr : a, {}, reads ? a : nullptr, {}, {values, e.width * 4, e.width, e.height}, e, cudaMemcpyDefault));
  };
  auto contents = [&](cudaArray_t a) { vector<int> v(12); whole(a, v.data(), true), list("  contents", v), whole(a, zeros.data(), false); };
  for (auto each : {a, b, line, box}) whole(each, zeros.data(), false);
  TRY(cudaMemcpy2DToArray(a, 4, 1, h, 20, 8, 2, IN)), contents(a);
  TRY(cudaMemcpy2DToArrayAsync(a, 0, 0, d, 16, 16, 3, ON, 0)), TRY(cudaMemcpy2DArrayToArray(b, 8, 0, a, 4, 1, 12, 2)), contents(b);
  TRY(cudaMemcpyArrayToArray(b, 8, 0, a, 4, 0, 36)), contents(b);
  vector<int> back(12);
  TRY(cudaMemcpyFromArray(back.data(), a, 8, 0, 36, OUT)), list("  read", back), TRY(cudaMemcpy2DFromArray(back.data(), 12, a, 8, 1, 8, 2, OUT)), list("  read", back), contents(a);
  TRY(cudaMemcpyToArray(a, 12, 0, h, 28, IN)), contents(a), TRY(cudaMemcpyToArray(line, 4, 0, h, 28, IN)), contents(line);
  TRY(cudaMemcpy2DToArray(line, 0, 0, h, 48, 48, 1, IN)), contents(line);
  TRY(copy_box(box, {1, 0, 1}, nullptr, {4, 1, 1}, {h, 20, 5, 4}, {2, 2, 1}, IN));
  TRY(copy_box(box, {1, 0, 1}, nullptr, {1, 1, 1}, {h, 20, 5, 4}, {2, 2, 1}, IN)), contents(box), TRY(copy_box(box, {}, nullptr, {4, 0, 0}, {h, 64, 16, 4}, {3, 2, 2}, IN));
  TRY(copy_box(a, {0, 1, 0}, box, {1, 0, 1}, {}, {2, 2, 1}, ON)), contents(box), contents(a), TRY(copy_box(box, {}, nullptr, {}, {h, 2, 3, 2}, {3, 2, 2}, IN));
  TRY(copy_box(line, {}, nullptr, {}, {h, 0, 0, 0}, {12, 1, 1}, IN)), TRY(copy_box(a, {}, nullptr, {}, {h, 16, 0, 0}, {4, 3, 1}, IN)), TRY(copy_box(a, {}, nullptr, {}, {h, 16, 4, 3}, {4, 3, 0}, IN));
  TRY(cudaMemcpy2DToArray(line, 0, 0, zeros.data(), 48, 48, 1, IN));
  TRY(cuMemcpyHtoA((CUarray)line, 8, h, 16)), TRY(cuMemcpyDtoA((CUarray)line, 32, (CUdeviceptr)d, 8)), TRY(cuMemcpyAtoA((CUarray)line, 0, (CUarray)line, 16, 8));
  TRY(cuMemcpyAtoH(back.data(), (CUarray)line, 4, 40)), list("  read", back), contents(line);
  CUDA_MEMCPY2D plane{};
  plane.srcMemoryType = CU_MEMORYTYPE_HOST, plane.srcHost = h, plane.srcPitch = 20, plane.dstMemoryType = CU_MEMORYTYPE_ARRAY, plane.dstArray = (CUarray)a;
  plane.dstXInBytes = 8, plane.dstY = 1, plane.WidthInBytes = 8, plane.Height = 2;
  TRY(cuMemcpy2D(&plane)), contents(a), plane.Height = 3, TRY(cuMemcpy2D(&plane));
  TRY(cudaMemcpy2DToArray(a, 0, 0, h, 20, 20, 1, IN)), TRY(cudaMemcpy2DToArray(a, 0, 2, h, 16, 16, 2, IN)), TRY(cudaMemcpy2DToArray(a, 0, 0, h, 8, 16, 2, IN)), TRY(cudaMemcpy2DToArray(a, 0, 0, h, 8, 16, 1, IN));
  TRY(cudaMemcpy2DToArray(a, 0, 0, h, 0, 16, 1, IN)), TRY(cudaMemcpy2DToArray(a, 2, 0, h, 16, 4, 1, IN)), TRY(cudaMemcpy2DToArray(a, 0, 0, h, 16, 6, 1, IN)), TRY(cudaMemcpy2DToArray(a, 0, 0, h, 16, 16, 1, OUT));
  TRY(cudaMemcpy2DToArray(a, 0, 0, h, 16, 16, 1, cudaMemcpyHostToHost)), TRY(cudaMemcpy2DToArray(nullptr, 0, 0, h, 16, 16, 1, IN)), TRY(cudaMemcpy2DToArray(a, 99, 0, h, 16, 0, 1, IN));
  TRY(cudaMemcpy2DToArray(line, 0, 0, h, 48, 48, 0, IN)), TRY(cudaMemcpy2DToArray(box, 0, 0, h, 12, 12, 2, IN)), TRY(cudaMemcpy2DFromArray(h, 16, a, 0, 0, 16, 1, IN));
  TRY(cudaMemcpyToArray(a, 4, 0, h, 48, IN)), TRY(cuMemcpyHtoA((CUarray)a, 0, h, 16)), TRY(cuMemcpyHtoA((CUarray)a, 0, h, 48)), TRY(cuMemcpyHtoA((CUarray)line, 4, h, 48));
  TRY(copy_box(box, {}, nullptr, {}, {h, 12, 3, 2}, {3, 2, 3}, IN)), TRY(copy_box(box, {}, nullptr, {}, {h, 8, 3, 2}, {3, 2, 2}, IN)), TRY(copy_box(box, {}, nullptr, {}, {h, 12, 3, 1}, {3, 2, 2}, IN));
  TRY(copy_box(box, {}, nullptr, {}, {h, 12, 3, 2}, {3, 2, 2}, OUT)), TRY(copy_box(shorts, {}, a, {}, {}, {4, 3, 1}, ON)), TRY(cudaMemcpy2DArrayToArray(shorts, 0, 0, a, 0, 0, 16, 3));
}

#define ASK(instruction) asm(instruction ".b32 %0, [%1];" : "=r"(*out++) : "l"(object))
#define ASK_LEVEL(what) asm("txq.level." what ".b32 %0, [%1], %2;" : "=r"(*out++) : "l"(object), "r"(level))
__global__ void ask_texture(u64 object, int* out) {
  ASK("txq.width"); ASK("txq.height"); ASK("txq.depth");
  for (int level : {1, 9}) { ASK_LEVEL("width"); ASK_LEVEL("height"); ASK_LEVEL("depth"); }
}
__global__ void ask_surface(u64 object, int* out) { ASK("suq.width"); ASK("suq.height"); ASK("suq.depth"); }
void queries() {
  Dev<char> memory(4096);
  std::pair<const char*, cudaResourceDesc> all[] = {{"linear", linear(memory.p, 64)}, {"pitched", pitched(memory.p, 4, 3, 32)}, {"1d", of(array(F1, {7}, SURFACE))}, {"2d", of(array(B4, {7, 5}, SURFACE))},
      {"3d", of(array(I1, {7, 5, 3}, SURFACE))}, {"a1d", of(array(F1, {7, 0, 3}, SURFACE | LAYERED))}, {"a2d", of(array(F1, {7, 5, 3}, SURFACE | LAYERED))}, {"cube", of(array(F1, {4, 4, 6}, SURFACE | CUBE))},
      {"acube", of(array(F1, {4, 4, 12}, SURFACE | CUBE | LAYERED))}, {"levels", levels({9, 8, 5}, 3)}};
  for (auto [name, r] : all) {
    auto d = sampler();
    u64 object;
    Dev<int> of_texture(9), of_surface(3);
    CK(cudaCreateTextureObject(&object, &r, &d, nullptr));
    ask_texture<<<1, 1>>>(object, of_texture), list(string("txq ") + name, of_texture.get());
    if (r.resType != cudaResourceTypeArray) continue;
    CK(cudaCreateSurfaceObject(&object, &r));
    ask_surface<<<1, 1>>>(object, of_surface), list(string("suq ") + name, of_surface.get());
  }
}

__global__ void store_formatted(u64 s, const uint4* values) {
  uint4 v = values[threadIdx.x];
  asm volatile("sust.p.2d.v4.b32.zero [%0, {%1, 0}], {%2, %3, %4, %5};" ::"l"(s), "r"(threadIdx.x), "r"(v.x), "r"(v.y), "r"(v.z), "r"(v.w));
}
#define REDUCE(form, x, y, value) asm volatile("sured." form " [%0, {%1, %2}], %3;" ::"l"(s), "r"(x), "r"(y), value)
__global__ void reduce(u64 s) {
  int t = threadIdx.x, v = mix(t);
  REDUCE("b.add.2d.u32.trap", 0, 0, "r"(v)); REDUCE("b.min.2d.s32.trap", 4, 0, "r"(v)); REDUCE("b.max.2d.u32.trap", 8, 0, "r"(v)); REDUCE("b.or.2d.b32.clamp", 99 * 4, -1, "r"(1 << t % 7));
  REDUCE("p.max.2d.b32.trap", 0, 1, "r"(v)); REDUCE("p.add.2d.b32.zero", t, 2, "r"(t)); REDUCE("b.add.2d.u64.trap", 8, 1, "l"((u64)v));
}
__global__ void read_edges(u64 s, int* out) {
  int t = threadIdx.x;
  int2 pair = surf2DLayeredread<int2>(s, t * 8 - 8, 1, 1, cudaBoundaryModeClamp), zeroed = surf2DLayeredread<int2>(s, t * 8 - 8, 1, 1, cudaBoundaryModeZero);
  out += t * 8;
  out[0] = pair.x, out[1] = pair.y, out[2] = zeroed.x, out[3] = zeroed.y, out[4] = surf2DLayeredread<u8>(s, t * 7 - 1, 0, 0, cudaBoundaryModeClamp);
  out[5] = surf2DLayeredread<int>(s, 0, 0, t - 1, cudaBoundaryModeClamp), out[6] = surf2DLayeredread<int>(s, 0, 0, t - 1, cudaBoundaryModeZero), out[7] = surf2Dread<int>(s, 4, t, cudaBoundaryModeZero);
}
u64 surface_of(cudaArray_t a) { u64 s; auto r = of(a); CK(cudaCreateSurfaceObject(&s, &r)); return s; }
void surfaces() {
  Dev<u32> values(vector<u32>{0x3f000000, 0xbf000000, 0x3e99999a, 0x40000000, 0x7fc00001, 0xc0000000, 0x477ff000, 0x3f803000, 5, 200, 70000, 0xffffff00, 0x33800001, 0x3f801fff, 0x7f800000, 0xffffffff});
  for (auto f : {B4, format(8, 8, 8, 8, 0), format(16, 16, 16, 16, 1), format(16, 16, 16, 16, 0), format(16, 16, 16, 16, 2), format(32, 32, 32, 32, 2), format(8, 8, 8, 8, 7), format(8, 8, 8, 8, 13), format(16, 16, 16, 16, 10)}) {
    auto a = array(f, {4, 1}, SURFACE);
    vector<u32> v(f.x / 2);
    store_formatted<<<1, 4>>>(surface_of(a), (uint4*)values.p);
    CK(cudaMemcpy2DFromArray(v.data(), 64, a, 0, 0, f.x * 2, 1, cudaMemcpyDeviceToHost));
    list("formatted " + std::to_string(f.x) + " bits of kind " + std::to_string(f.f), v);
  }
  for (auto f : {I1, U1}) {
    auto a = array(f, {4, 3}, SURFACE);
    vector<u32> v(12);
    CK(cudaMemcpy2DToArray(a, 0, 0, v.data(), 16, 16, 3, cudaMemcpyHostToDevice));
    reduce<<<2, 50>>>(surface_of(a));
    CK(cudaMemcpy2DFromArray(v.data(), 16, a, 0, 0, 16, 3, cudaMemcpyDeviceToHost));
    list("reduced", v);
  }
  auto a = array(I1, {5, 2, 3}, SURFACE | LAYERED);
  vector<int> v;
  for (int i = 0; i < 30; i++) v.push_back(i + 1);
  CK(copy_box(a, {}, nullptr, {}, {v.data(), 20, 5, 2}, {5, 2, 3}, cudaMemcpyHostToDevice));
  Dev<int> out(40);
  read_edges<<<1, 5>>>(surface_of(a), out), list("edges", out.get());
}

int main() {
  setvbuf(stdout, nullptr, _IOLBF, 0);
  CK(cudaFree(nullptr));
  arrays(), objects(), copies(), queries(), surfaces();
  return failed;
}
