// Texture and surface references, which only PTX and the driver API still have.
// nvcc: -O2 -std=c++17 -arch=sm_90 -lcuda -Wno-deprecated-declarations
#include <cuda.h>

#include "common.h"

static const char* PTX = R"(.version 8.0 .target sm_90 .address_size 64
  .global .texref image;
  .global .surfref canvas;
  .global .u32 plain;
  .entry fetch(.param .u64 out) {
    .reg .b32 t, r<4>; .reg .b64 a;
    ld.param.u64 a, [out]; mov.u32 t, %tid.x; mad.wide.u32 a, t, 4, a;
    tex.1d.v4.u32.s32 {r0, r1, r2, r3}, [image, {t}]; st.u32 [a], r0;
  }
  .entry sample(.param .u64 out) {
    .reg .b32 t, x, r<4>; .reg .b64 a, handle;
    ld.param.u64 a, [out]; mov.u32 t, %tid.x; mad.wide.u32 a, t, 4, a;
    cvt.rn.f32.u32 x, t; mul.f32 x, x, 0.375; mov.u64 handle, image;
    tex.2d.v4.f32.f32 {r0, r1, r2, r3}, [handle, {x, x}]; st.u32 [a], r0;
  }
  .entry paint(.param .u64 out) {
    .reg .b32 t, x, y; .reg .b64 a, handle; .reg .pred p;
    ld.param.u64 a, [out]; mov.u32 t, %tid.x; and.b32 x, t, 3; shl.b32 x, x, 2; shr.u32 y, t, 2;
    cvt.rn.f32.u32 t, t; sust.b.2d.b32.trap [canvas, {x, y}], t;
    suq.width.b32 t, [canvas]; st.u32 [a], t; txq.height.b32 t, [image]; st.u32 [a+4], t;
    mov.u64 handle, image; istypep.texref p, handle; selp.u32 t, 1, 0, p; st.u32 [a+8], t;
    istypep.surfref p, handle; selp.u32 t, 1, 0, p; st.u32 [a+12], t;
    mov.u64 handle, canvas; istypep.surfref p, handle; selp.u32 t, 1, 0, p; st.u32 [a+16], t;
  })";

static CUmodule module;

static void launch(const char* name, u32* out) {
  CUfunction kernel;
  void* args[] = {&out};
  CK(cuModuleGetFunction(&kernel, module, name));
  CK(cuLaunchKernel(kernel, 1, 1, 1, 8, 1, 1, 0, nullptr, args, nullptr));
}

static void print(const char* label, const char* kernel) {
  Dev<u32> out(8);
  launch(kernel, out);
  list(label, out.get());
}

static void print_settings(const char* label, CUtexref image) {
  CUaddress_mode mode;
  CUfilter_mode filter;
  CUarray_format format;
  CUarray array;
  CUdeviceptr address;
  int channels;
  u32 flags;
  CK(cuTexRefGetAddressMode(&mode, image, 1));
  CK(cuTexRefGetFilterMode(&filter, image));
  CK(cuTexRefGetFormat(&format, &channels, image));
  CK(cuTexRefGetFlags(&flags, image));
  list<int>(label, {mode, filter, format, channels, int(flags), cuTexRefGetArray(&array, image),
                    cuTexRefGetAddress(&address, image)});
}

int main() {
  Dev<u32> numbers(random_ints<u32>(1024, 0, 1 << 30, 1)), before(8), after(8);
  auto start = CUdeviceptr(numbers.p);
  CUtexref image, again;
  CUsurfref canvas;
  CUdeviceptr variable;
  size_t offset;
  CK(cuModuleLoadData(&module, PTX));
  CK(cuModuleGetTexRef(&image, module, "image"));
  CK(cuModuleGetTexRef(&again, module, "image"));
  CK(cuModuleGetSurfRef(&canvas, module, "canvas"));
  check("one handle", image == again);
  list<int>("other kinds", {cuModuleGetTexRef(&again, module, "plain"), cuModuleGetTexRef(&again, module, "canvas"),
                            cuModuleGetGlobal(&variable, nullptr, module, "image")});
  print_settings("new", image);

  CK(cuTexRefSetAddress(&offset, image, start, 24));
  CK(cuTexRefSetFormat(image, CU_AD_FORMAT_UNSIGNED_INT32, 1));
  launch("fetch", before);
  CK(cuTexRefSetAddress(&offset, image, start + 520, 16));
  launch("fetch", after);
  list("a launch keeps its binding", before.get());
  list("offset " + std::to_string(offset), after.get());
  CK(cuTexRefSetFormat(image, CU_AD_FORMAT_UNSIGNED_INT8, 2));
  print("bytes as fractions", "fetch");
  CK(cuTexRefSetFlags(image, CU_TRSF_READ_AS_INTEGER));
  print("bytes as integers", "fetch");
  print_settings("linear", image);

  CUDA_ARRAY_DESCRIPTOR rows = {4, 4, CU_AD_FORMAT_UNSIGNED_INT16, 1};
  CK(cuTexRefSetFlags(image, 0));
  CK(cuTexRefSetAddress2D(image, &rows, start, 64));
  print("pitched", "sample");

  CUarray array;
  CUDA_ARRAY3D_DESCRIPTOR shape = {4, 2, 0, CU_AD_FORMAT_FLOAT, 1, CUDA_ARRAY3D_SURFACE_LDST};
  CK(cuArray3DCreate(&array, &shape));
  CK(cuSurfRefSetArray(canvas, array, 0));
  CK(cuTexRefSetArray(image, array, CU_TRSA_OVERRIDE_FORMAT));
  print("sizes and kinds", "paint");
  print("nearest", "sample");
  CK(cuTexRefSetFilterMode(image, CU_TR_FILTER_MODE_LINEAR));
  print("linear", "sample");
  CK(cuTexRefSetFlags(image, CU_TRSF_NORMALIZED_COORDINATES));
  print("normalised", "sample");
  float border[] = {100, 0, 0, 0};
  CK(cuTexRefSetAddressMode(image, 0, CU_TR_ADDRESS_MODE_MIRROR));
  CK(cuTexRefSetAddressMode(image, 1, CU_TR_ADDRESS_MODE_BORDER));
  CK(cuTexRefSetBorderColor(image, border));
  print("mirror and border", "sample");
  print_settings("array", image);
  list<int>("bad settings", {cuTexRefSetAddressMode(image, 3, CU_TR_ADDRESS_MODE_WRAP),
                             cuTexRefSetFormat(image, CU_AD_FORMAT_FLOAT, 3)});
  return failed;
}
