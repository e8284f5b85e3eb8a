// Random lookups in every geometry, format and sampler setting. With a file name, it writes every query and result there.
#include "common.h"

enum Op { D1, D2, D3, A1, A2, CUBE, ACUBE, I1, I2, I3, IA2, LOD1, LOD2, LOD3, ILOD2, LODCUBE, GRAD1, GRAD2, GRAD3, GRADCUBE,
          OFFSET2, OFFSET3, IOFFSET2, GATHER_R, GATHER_G, GATHER_A, GATHER_OFFSET, GATHER_CUBE, HALF, HALF2, SPARSE, COMPARE };
struct Query { float x, y, z, lod, dx[3], dy[3]; int i, j, k, layer; };

#define TEX(op, operands) asm(op " {%0,%1,%2,%3}, " operands ";" : "=r"(v.x), "=r"(v.y), "=r"(v.z), "=r"(v.w) : IN); break
#define IN "l"(t), "f"(q.x), "f"(q.y), "f"(q.z), "f"(q.lod), "r"(q.i), "r"(q.j), "r"(q.k), "r"(q.layer), \
           "f"(q.dx[0]), "f"(q.dx[1]), "f"(q.dx[2]), "f"(q.dy[0]), "f"(q.dy[1]), "f"(q.dy[2])
__global__ void look_up(Op op, cudaTextureObject_t t, const Query* queries, uint4* out) {
  int n = blockIdx.x * blockDim.x + threadIdx.x;
  Query q = queries[n];
  uint4 v{};
  switch (op) {
    case D1: TEX("tex.1d.v4.u32.f32", "[%4,{%5}]");
    case D2: TEX("tex.2d.v4.u32.f32", "[%4,{%5,%6}]");
    case D3: TEX("tex.3d.v4.u32.f32", "[%4,{%5,%6,%7,%7}]");
    case A1: TEX("tex.a1d.v4.u32.f32", "[%4,{%12,%5}]");
    case A2: TEX("tex.a2d.v4.u32.f32", "[%4,{%12,%5,%6,%6}]");
    case CUBE: TEX("tex.cube.v4.u32.f32", "[%4,{%5,%6,%7,%7}]");
    case ACUBE: TEX("tex.acube.v4.u32.f32", "[%4,{%12,%5,%6,%7}]");
    case I1: TEX("tex.1d.v4.u32.s32", "[%4,{%9}]");
    case I2: TEX("tex.2d.v4.u32.s32", "[%4,{%9,%10}]");
    case I3: TEX("tex.3d.v4.u32.s32", "[%4,{%9,%10,%11,%11}]");
    case IA2: TEX("tex.a2d.v4.u32.s32", "[%4,{%12,%9,%10,%10}]");
    case LOD1: TEX("tex.level.1d.v4.u32.f32", "[%4,{%5}], %8");
    case LOD2: TEX("tex.level.2d.v4.u32.f32", "[%4,{%5,%6}], %8");
    case LOD3: TEX("tex.level.3d.v4.u32.f32", "[%4,{%5,%6,%7,%7}], %8");
    case ILOD2: TEX("tex.level.2d.v4.u32.s32", "[%4,{%9,%10}], %12");
    case LODCUBE: TEX("tex.level.cube.v4.u32.f32", "[%4,{%5,%6,%7,%7}], %8");
    case GRAD1: TEX("tex.grad.1d.v4.u32.f32", "[%4,{%5}], {%13}, {%16}");
    case GRAD2: TEX("tex.grad.2d.v4.u32.f32", "[%4,{%5,%6}], {%13,%14}, {%16,%17}");
    case GRAD3: TEX("tex.grad.3d.v4.u32.f32", "[%4,{%5,%6,%7,%7}], {%13,%14,%15,%15}, {%16,%17,%18,%18}");
    case GRADCUBE: TEX("tex.grad.cube.v4.u32.f32", "[%4,{%5,%6,%7,%7}], {%13,%14,%15,%15}, {%16,%17,%18,%18}");
    case OFFSET2: TEX("tex.2d.v4.u32.f32", "[%4,{%5,%6}], {%9,%10}");
    case OFFSET3: TEX("tex.3d.v4.u32.f32", "[%4,{%5,%6,%7,%7}], {%9,%10,%11,%11}");
    case IOFFSET2: TEX("tex.2d.v4.u32.s32", "[%4,{%9,%10}], {%11,%12}");
    case GATHER_R: TEX("tld4.r.2d.v4.u32.f32", "[%4,{%5,%6}]");
    case GATHER_G: TEX("tld4.g.a2d.v4.u32.f32", "[%4,{%12,%5,%6,%6}]");
    case GATHER_A: TEX("tld4.a.2d.v4.u32.f32", "[%4,{%5,%6}]");
    case GATHER_OFFSET: TEX("tld4.b.2d.v4.u32.f32", "[%4,{%5,%6}], {%9,%10}");
    case GATHER_CUBE: TEX("tld4.r.cube.v4.u32.f32", "[%4,{%5,%6,%7,%7}]");
    case HALF: TEX("{.reg .f16 h<4>; tex.2d.v4.f16.f32 {h0,h1,h2,h3}, [%4,{%5,%6}]; mov.b32 %0, {h0,h1}; mov.b32 %1, {h2,h3}; mov.b32 %2, 0; mov.b32 %3, 0;} //", "");
    case HALF2: TEX("{tex.2d.v2.f16x2.f32 {%0,%1}, [%4,{%5,%6}]; mov.b32 %2, 0; mov.b32 %3, 0;} //", "");
    case SPARSE: TEX("{.reg .pred p; tex.2d.v4.u32.f32 {%0,%1,%2,%3}|p, [%4,{%5,%6}]; selp.b32 %3, 1, 0, p;} //", "");
    case COMPARE: TEX("tex.2d.v4.f32.f32", "[%4,{%5,%6}], %7");
  }
  out[n] = v;
}

u32 state = 1;
u32 next() { return mix(state++); }
float between(float low, float high) { return low + (high - low) * (next() >> 8) / 16777216.f; }
int whole(int low, int high) { return low + next() % (high - low + 1); }
template <class F> vector<Query> queries(int n, F adjust) {
  vector<Query> all(n);
  for (int i = 0; i < n; i++) {
    Query& q = all[i];
    q = {between(-1.2f, 2.2f), between(-1.2f, 2.2f), between(-1.2f, 2.2f), between(-1, 7), {}, {}, whole(-3, 9), whole(-3, 7), whole(-2, 5), whole(-1, 4)};
    adjust(q, i);
  }
  return all;
}
vector<Query> scaled(float scale, int n = 256) { return queries(n, [=](Query& q, int) { q.x *= scale, q.y *= scale, q.z *= scale; }); }

enum Fill { BYTES, FLOATS, WIDE_FLOATS, HALVES, INDEX, LEVEL, ODD };
struct Data { cudaResourceDesc resource; vector<u8> bytes; };
cudaChannelFormatDesc format(int bits, int channels, int kind) {
  return {bits, channels > 1 ? bits : 0, channels > 2 ? bits : 0, channels > 2 ? bits : 0, (cudaChannelFormatKind)kind};
}
const auto F1 = format(32, 1, 2), F4 = format(32, 4, 2);
vector<u8> texels(size_t bytes, Fill fill, int level = 0) {
  vector<u8> v(bytes + 4);
  const u32 odd[] = {0, 0x80000000, 1, 0x807fffff, 0x7f800000, 0xff800000, 0x7fc12345, 0x7f7fffff, 0x3f800000, 0x00800000, 0xbf800000, 0x80017c00, 0x7e018000};
  for (size_t i = 0; i < bytes; i += 4) {
    float f = fill == FLOATS ? whole(0, 1000) : fill == INDEX ? i / 4 : fill == LEVEL ? level * 256 : ldexpf(between(-1, 1), whole(-6, 6));
    u32 bits = fill == BYTES ? next() : fill == HALVES ? (next() & 0x9fff9fff) | 0x20002000 : fill == ODD ? odd[next() % 13] : *(u32*)&f;
    memcpy(&v[i], &bits, 4);
  }
  v.resize(bytes);
  return v;
}
void upload(Data& data, cudaArray_t a, const vector<u8>* given, Fill fill, int level) {
  cudaChannelFormatDesc f;
  cudaExtent e;
  CK(cudaArrayGetInfo(&f, &e, nullptr, a));
  size_t row = e.width * (f.x + f.y + f.z + f.w) / 8;
  cudaMemcpy3DParms p{};
  p.extent = {e.width, e.height ? e.height : 1, e.depth ? e.depth : 1};
  auto bytes = given ? *given : texels(row * p.extent.height * p.extent.depth, fill, level);
  p.srcPtr = {bytes.data(), row, e.width, p.extent.height}, p.dstArray = a, p.kind = cudaMemcpyHostToDevice;
  CK(cudaMemcpy3D(&p));
  data.bytes.insert(data.bytes.end(), bytes.begin(), bytes.end());
}
Data array(cudaChannelFormatDesc f, cudaExtent e, Fill fill, u32 flags = 0, const vector<u8>* given = nullptr) {
  Data data{{cudaResourceTypeArray}};
  CK(cudaMalloc3DArray(&data.resource.res.array.array, &f, e, flags));
  upload(data, data.resource.res.array.array, given, fill, 0);
  return data;
}
Data mipmap(cudaChannelFormatDesc f, cudaExtent e, int levels, Fill fill, u32 flags = 0) {
  Data data{{cudaResourceTypeMipmappedArray}};
  CK(cudaMallocMipmappedArray(&data.resource.res.mipmap.mipmap, &f, e, levels, flags));
  for (int level = 0; level < levels; level++) {
    cudaArray_t a;
    CK(cudaGetMipmappedArrayLevel(&a, data.resource.res.mipmap.mipmap, level));
    upload(data, a, nullptr, fill, level);
  }
  return data;
}

struct Sampler : cudaTextureDesc {
  Sampler(int mode = 1) : cudaTextureDesc{} {
    for (auto& m : addressMode) m = (cudaTextureAddressMode)mode;
    borderColor[0] = 0.3f, borderColor[1] = -0.7f, borderColor[2] = 300.7f, borderColor[3] = 0.123f, maxMipmapLevelClamp = 20;
  }
  Sampler linear(bool on = true) { filterMode = (cudaTextureFilterMode)on; return *this; }
  Sampler unit() { normalizedCoords = 1; return *this; }
  Sampler fractions(bool on = true) { readMode = (cudaTextureReadMode)on; return *this; }
  Sampler srgb() { sRGB = 1; return *this; }
  Sampler seamless() { seamlessCubemap = 1; return *this; }
  Sampler mix_levels(bool exactly = true) { mipmapFilterMode = cudaFilterModeLinear, disableTrilinearOptimization = exactly; return *this; }
  Sampler levels(float bias, float low, float high) { mipmapLevelBias = bias, minMipmapLevelClamp = low, maxMipmapLevelClamp = high; return *this; }
  Sampler anisotropy(int n) { maxAnisotropy = n; return *this; }
};

FILE* dump;
void test(string name, Op op, const Data& data, Sampler sampler, const vector<Query>& at, const cudaResourceViewDesc* view = nullptr) {
  cudaTextureObject_t t;
  if (int e = cudaCreateTextureObject(&t, &data.resource, &sampler, view)) return (void)printf("%s: error %d\n", name.c_str(), e), (void)cudaGetLastError();
  Dev<Query> in(at);
  Dev<u32> out(at.size() * 4);
  look_up<<<at.size() / 64, 64>>>(op, t, in, (uint4*)out.p);
  auto results = out.get();
  // Levels from gradients are not exact. With 4096 added, the tolerance is about four steps of 1/256.
  vector<float> shifted(16);
  for (int i = 0; i < 16; i++) memcpy(&shifted[i], &results[4 * i], 4), shifted[i] += 4096;
  if (op == GRAD1 || op == GRAD2 || op == GRAD3) approx(name, shifted);
  else show(name, results);
  if (dump) {
    fprintf(dump, "%s %zu %zu\n", name.c_str(), data.bytes.size(), at.size());
    fwrite(data.bytes.data(), 1, data.bytes.size(), dump), fwrite(at.data(), sizeof(Query), at.size(), dump), fwrite(results.data(), 16, at.size(), dump);
    fflush(dump);
  }
  CK(cudaDestroyTextureObject(t));
}
string number(int n) { return std::to_string(n); }

void formats() {
  struct { const char* name; int bits, kind; Fill fill; } all[] = {{"u8", 8, 1, BYTES}, {"s8", 8, 0, BYTES}, {"u16", 16, 1, BYTES}, {"s16", 16, 0, BYTES},
      {"u32", 32, 1, BYTES}, {"s32", 32, 0, BYTES}, {"f16", 16, 2, HALVES}, {"f32", 32, 2, WIDE_FLOATS}, {"oddf16", 16, 2, ODD}, {"oddf32", 32, 2, ODD}};
  for (auto f : all) {
    bool fractions = f.kind != 2 && f.bits < 32;
    string name = f.name;
    for (int channels : {1, 2, 4}) {
      auto plane = array(format(f.bits, channels, f.kind), {8, 8}, f.fill);
      string n = name + "x" + number(channels);
      test(n + "_border", D2, plane, Sampler(3), scaled(5));
      test(n + "_integer_coordinates", I2, plane, Sampler(3), scaled(5));
      test(n + "_gather_alpha", GATHER_A, plane, Sampler(3), scaled(5));
      if (fractions) test(n + "_fraction_border", D2, plane, Sampler(3).fractions(), scaled(5));
      if (fractions || f.kind == 2) test(n + "_linear_border", D2, plane, Sampler(3).linear().fractions(fractions), scaled(5));
      test(n + "_srgb", D2, plane, Sampler(3).fractions(fractions).srgb(), scaled(5));
      if (channels == 4) test(n + "_half", HALF, plane, Sampler().fractions(fractions), scaled(5)), test(n + "_half2", HALF2, plane, Sampler().fractions(fractions).linear(fractions || f.kind == 2), scaled(5));
    }
    if (!fractions && f.kind != 2) continue;
    auto inside = queries(2048, [](Query& q, int) { q.x = between(0.5f, 7.5f), q.y = between(0.5f, 7.5f), q.z = between(0.5f, 7.5f); });
    auto sampler = Sampler().linear().fractions(fractions);
    auto four = format(f.bits, 4, f.kind);
    test(name + "_linear1", D1, array(four, {8}, f.fill), sampler, inside);
    test(name + "_linear2", D2, array(four, {8, 8}, f.fill), sampler, inside);
    test(name + "_linear3", D3, array(four, {8, 8, 8}, f.fill), sampler, inside);
    test(name + "_gather", GATHER_R, array(four, {8, 8}, f.fill), sampler, inside);
    test(name + "_trilinear", LOD2, mipmap(four, {8, 8}, 4, f.fill), Sampler(0).linear().fractions(fractions).unit().mix_levels(), scaled(1));
  }
  vector<u8> ramp;
  for (int i = 0; i < 1024; i++) ramp.push_back(i / 4);
  test("srgb_table", D1, array(format(8, 4, 1), {256}, BYTES, 0, &ramp), Sampler().fractions().srgb(), queries(256, [](Query& q, int i) { q.x = i; }));
  test("srgb_linear2", D2, array(format(8, 4, 1), {8, 8}, BYTES), Sampler().fractions().srgb().linear(), queries(2048, [](Query& q, int) { q.x = between(0.5f, 7.5f), q.y = between(0.5f, 7.5f); }));
  test("srgb_integers", D2, array(format(8, 4, 1), {8, 8}, BYTES), Sampler().srgb(), scaled(5));
  test("unorm_kind", D2, array(format(8, 4, 7), {8, 8}, BYTES), Sampler().fractions(), scaled(5));
  test("unorm_kind_elements", D2, array(format(8, 4, 7), {8, 8}, BYTES), Sampler(), scaled(5));
  test("snorm_kind_linear", D2, array(format(16, 2, 15), {8, 8}, BYTES), Sampler().linear(), scaled(5));
}

void coordinates() {
  for (int width : {7, 1000, 4096, 12345, 100003}) {
    auto line = array(F1, {(size_t)width}, INDEX);
    auto edges = [&](float offset, float steps) { return queries(2048, [=](Query& q, int i) {
      q.x = (whole(-width, 2 * width) + offset + whole(0, steps - 1) / steps) / width;
      int bits; memcpy(&bits, &q.x, 4); if (bits) bits += whole(-4, 4); memcpy(&q.x, &bits, 4);
    }); };
    for (int m = 0; m < 3; m++) test("edges_" + number(width) + "_" + number(m), D1, line, Sampler(m).unit(), edges(0, 1));
    auto saw = line.bytes;
    for (int i = 0; i < width; i++) ((float*)saw.data())[i] = i % 16 * 256;
    auto teeth = array(F1, {(size_t)width}, INDEX, 0, &saw);
    for (int m = 0; m < 3; m++) test("weights_" + number(width) + "_" + number(m), D1, teeth, Sampler(m).unit().linear(), edges(1 / 512.f, 256));
  }
  const float odd[] = {NAN, INFINITY, -INFINITY, 1e20f, -1e20f, -1e-40f, -1e-30f, -1e-8f, -0.f, 1, 1000.3f, -70000.3f, 3e6f + 0.25f, 0.99999994f, 2, -1};
  auto plane = array(F1, {7, 5}, FLOATS), volume = array(F1, {7, 5, 3}, FLOATS), line = array(F1, {7}, FLOATS);
  auto layers = array(F1, {7, 5, 3}, FLOATS, cudaArrayLayered), lines = array(F1, {7, 0, 3}, FLOATS, cudaArrayLayered);
  auto colours = array(F4, {7, 5}, FLOATS);
  auto odd_queries = queries(64, [&](Query& q, int i) { q.x = odd[i % 16], q.y = 0.5f; });
  for (int m = 0; m < 4; m++) for (int linear = 0; linear < 2; linear++) for (int unit = 0; unit < 2; unit++) {
    auto s = Sampler(m).linear(linear);
    if (unit) s.unit();
    string n = "_" + number(m) + (linear ? "_linear" : "_point") + (unit ? "_unit" : "");
    auto at = scaled(unit ? 1 : 5);
    test("odd" + n, D2, plane, s, odd_queries);
    test("1d" + n, D1, line, s, at), test("2d" + n, D2, plane, s, at), test("3d" + n, D3, volume, s, at);
    test("a1d" + n, A1, lines, s, at), test("a2d" + n, A2, layers, s, at);
    test("i1" + n, I1, line, s, at), test("i2" + n, I2, plane, s, at), test("i3" + n, I3, volume, s, at), test("ia2" + n, IA2, layers, s, at);
    test("offset2" + n, OFFSET2, plane, s, at), test("offset3" + n, OFFSET3, volume, s, at), test("ioffset2" + n, IOFFSET2, plane, s, at);
    test("gather" + n, GATHER_R, plane, s, at), test("gather_offset" + n, GATHER_OFFSET, colours, s, at), test("gather_layers" + n, GATHER_G, layers, s, at);
  }
  test("resident", SPARSE, plane, Sampler(), scaled(5)), test("compare", COMPARE, plane, Sampler(), scaled(500));
}

void cubes() {
  auto cube = array(F1, {4, 4, 6}, INDEX, cudaArrayCubemap), stack = array(F1, {5, 5, 18}, FLOATS, cudaArrayCubemap | cudaArrayLayered);
  auto around = queries(2048, [](Query& q, int) { q.x = between(-1, 1), q.y = between(-1, 1), q.z = between(-1, 1); });
  auto ties = queries(128, [](Query& q, int i) { q.x = i % 5 * 0.5f - 1, q.y = i / 5 % 5 * 0.5f - 1, q.z = i / 25 * 0.5f - 1; });
  test("cube_ties", CUBE, cube, Sampler().unit(), ties), test("cube_ties_wrap", CUBE, cube, Sampler(0).unit(), ties);
  for (int m = 0; m < 4; m++) test("cube_linear_" + number(m), CUBE, cube, Sampler(m).unit().linear(), around);
  test("cube_texel_coordinates", CUBE, cube, Sampler(0).linear(), around);
  test("cube_seamless", CUBE, cube, Sampler(0).unit().linear().seamless(), around), test("cube_seamless_point", CUBE, cube, Sampler(0).unit().seamless(), ties);
  test("cube_layers", ACUBE, stack, Sampler().unit().linear(), around);
  test("cube_gather", GATHER_CUBE, cube, Sampler().unit(), around), test("cube_gather_seamless", GATHER_CUBE, cube, Sampler().unit().linear().seamless(), around);
  test("cube_levels", LODCUBE, mipmap(F1, {8, 8, 6}, 4, FLOATS, cudaArrayCubemap), Sampler().unit().linear().mix_levels(), around);
}

void levels() {
  auto steps = mipmap(F1, {64, 64}, 7, LEVEL), plane = mipmap(F1, {21, 10}, 5, FLOATS);
  auto sweep = queries(2048, [](Query& q, int i) { q.lod = i / 1024.f + 0.5f; });
  auto s = [] { return Sampler(0).unit(); };
  test("level_point", LOD2, steps, s(), sweep), test("level_exact", LOD2, steps, s().mix_levels(), sweep), test("level_fast", LOD2, steps, s().linear().mix_levels(false), sweep);
  test("level_bias", LOD2, steps, s().mix_levels().levels(0.77f, 1.3f, 4.6f), scaled(1)), test("level_base_bias", D2, steps, s().mix_levels().levels(1.77f, 0, 4.6f), scaled(1));
  test("level_base_clamp", D2, steps, s().mix_levels().levels(0, 1.3f, 4.6f), scaled(1)), test("level_crossed", LOD2, steps, s().mix_levels().levels(0, 3, 1), scaled(1));
  test("level_point_clamp", LOD2, steps, s().levels(-0.3f, 1.6f, 4.4f), scaled(1)), test("level_texel_coordinates", LOD2, plane, Sampler().mix_levels(), scaled(5));
  test("level_integer", ILOD2, plane, s(), scaled(1)), test("level_integer_clamp", ILOD2, plane, s().levels(1, 1, 2), scaled(1));
  test("level_1d", LOD1, mipmap(F1, {21}, 5, FLOATS), s().linear().mix_levels(), scaled(1));
  test("level_2d", LOD2, plane, s().linear().mix_levels(), scaled(1)), test("level_2d_point", LOD2, plane, s().mix_levels(), scaled(1));
  test("level_3d", LOD3, mipmap(F1, {9, 8, 5}, 4, FLOATS), s().linear().mix_levels(), scaled(1));
  test("level_gather", GATHER_R, plane, s().levels(1, 1, 3), scaled(1));
  cudaResourceViewDesc view{cudaResViewFormatFloat1, 21, 10, 0, 1, 3};
  test("view_levels", LOD2, plane, s().linear().mix_levels(), scaled(1), &view);
  view = {cudaResViewFormatUnsignedChar4, 7, 5, 4, 0, 0, 1, 2};
  test("view_layers", A2, array(format(32, 1, 1), {7, 5, 4}, BYTES, cudaArrayLayered), Sampler(), scaled(5), &view);
  auto slopes = [](int mask) { return queries(2048, [=](Query& q, int) {
    float scale = exp2f(whole(-6, -1));
    for (int i = 0; i < 3; i++) q.dx[i] = mask >> i & 1 ? between(-1, 1) * scale : 0, q.dy[i] = mask >> (i + 3) & 1 ? between(-1, 1) * scale : 0;
  }); };
  for (int mask : {1, 3, 9, 17, 27}) test("grad_" + number(mask), GRAD2, steps, s().mix_levels(), slopes(mask));
  test("grad_fast", GRAD2, steps, s().linear().mix_levels(false), slopes(1)), test("grad_bias", GRAD2, steps, s().mix_levels().levels(0.77f, 1.3f, 4.6f), slopes(1));
  state = 1597940;
  test("grad_1d", GRAD1, mipmap(F1, {64}, 7, LEVEL), s().mix_levels(), slopes(9));
  for (int mask : {7, 63}) test("grad_3d_" + number(mask), GRAD3, mipmap(F1, {64, 64, 64}, 7, LEVEL), s().mix_levels(), slopes(mask));
}

// Instructions whose geometry is not the texture's.
void mismatches() {
  state = 1706484;
  Dev<float> memory(random_ints<float>(1024, 1, 1000, 1));
  Data linear{{cudaResourceTypeLinear}}, pitched{{cudaResourceTypePitch2D}};
  linear.resource.res.linear = {memory.p, F1, 28}, pitched.resource.res.pitch2D = {memory.p, F1, 7, 5, 32};
  auto host = memory.get();
  linear.bytes = pitched.bytes = vector<u8>((u8*)host.data(), (u8*)host.data() + 160);
  std::pair<string, Data> all[] = {{"pitched", pitched}, {"1d", array(F1, {7}, FLOATS)}, {"2d", array(F1, {7, 5}, FLOATS)}, {"3d", array(F1, {7, 5, 3}, FLOATS)},
      {"a1d", array(F1, {7, 0, 3}, FLOATS, cudaArrayLayered)}, {"a2d", array(F1, {7, 5, 3}, FLOATS, cudaArrayLayered)}, {"cube", array(F1, {4, 4, 6}, FLOATS, cudaArrayCubemap)}, {"linear", linear}};
  for (auto& [name, data] : all)
    for (Op op : {I1, I2, D1, D2, D3, A1, A2, CUBE, LOD2}) test("op" + number(op) + "_on_" + name, op, data, Sampler(), scaled(5));
  test("linear_ignores_the_sampler", I1, linear, Sampler(3).unit().linear(), scaled(5));
}

void extremes() {
  for (int width : {8191, 8193, 16385, 32769, 65537}) {
    auto near_edges = queries(512, [=](Query& q, int) { q.x = (whole(0, width) + between(-0.01f, 0.01f)) / width, q.y = (whole(1, 6) + between(-4e-6f, 4e-6f)) / 7; });
    test("long_rows_" + number(width), D2, array(F1, {(size_t)width, 7}, INDEX), Sampler().unit(), near_edges);
  }
  test("level_integer_beyond", ILOD2, mipmap(F1, {21, 10}, 2, FLOATS), Sampler(3), scaled(1));
  state = 1892249;
  test("level_of_fractions", LOD2, mipmap(format(8, 4, 0), {21, 10}, 4, BYTES), Sampler().unit().mix_levels().fractions(), scaled(1));
  test("level_of_halves_3d", LOD3, mipmap(format(16, 4, 2), {9, 8, 5}, 4, HALVES), Sampler(0).unit().linear().mix_levels(), scaled(1));
  test("level_of_floats_3d", LOD3, mipmap(F4, {9, 8, 5}, 4, WIDE_FLOATS), Sampler(0).unit().linear().mix_levels(), scaled(1));
  for (auto f : {format(8, 4, 1), format(8, 4, 0), format(16, 4, 1), format(16, 4, 0)}) for (int i = 0; i < 12; i++) {
    auto s = Sampler(3).fractions();
    for (float& channel : s.borderColor) channel = i ? between(-0.2f, 1) : 0.5f;
    test("border_" + number(f.x) + "_" + number(f.f) + "_" + number(i), D2, array(f, {2, 2}, BYTES), f.x == 8 && i > 7 ? s.srgb() : s, scaled(5, 64));
  }
}

int main(int argc, char** argv) {
  if (argc > 1) dump = fopen(argv[1], "wb");
  formats(), coordinates(), cubes(), levels(), mismatches(), extremes();
}
