// TMA where the manual says little: narrow swizzled rows, ragged stores, im2col, interleaving, special floats and refused maps.
#include <cuda.h>
#include <cudaTypedefs.h>
#include "common.h"

#define PTX(text, ...) asm volatile(text ::__VA_ARGS__ : "memory")
constexpr int SHARED = 8192, GLOBAL = 1 << 16, FIRST = 10000;
constexpr u16 UNTOUCHED = 0xffff;
enum Mode { LOAD, STORE, ADD, AND, COLUMN_LOAD, COLUMN_STORE, ENCODE };
struct Place { int c[5]; u16 offsets[3]; };

__device__ bool has_completed(u64* bar) {
  int r;
  asm volatile("{ .reg .pred p; mbarrier.test_wait.parity.shared.b64 p, [%1], 0; selp.u32 %0, 1, 0, p; }" : "=r"(r) : "r"(smem_addr(bar)) : "memory");
  return r;
}
__global__ void transfer(const __grid_constant__ CUtensorMap map, Mode mode, int rank, Place at, u32* image, int* bytes) {
  __shared__ __align__(1024) u32 s[SHARED / 4];
  __shared__ u64 bar;
  for (int i = 0; i < SHARED / 4; i++) s[i] = image[i];
  PTX("mbarrier.init.shared.b64 [%0], 1; fence.proxy.async;", "r"(smem_addr(&bar)));
#define ARGS "r"(smem_addr(s)), "l"(&map), "r"(smem_addr(&bar)), "r"(at.c[0]), "r"(at.c[1]), "r"(at.c[2]), "r"(at.c[3]), "r"(at.c[4]), \
    "h"(at.offsets[0]), "h"(at.offsets[1]), "h"(at.offsets[2])
#define TILE(n, coords) if (rank == n) { \
    if (mode == LOAD) PTX("cp.async.bulk.tensor." #n "d.shared::cluster.global.tile.mbarrier::complete_tx::bytes [%0], [%1, " coords "], [%2];", ARGS); \
    if (mode == STORE) PTX("cp.async.bulk.tensor." #n "d.global.shared::cta.bulk_group [%1, " coords "], [%0];", ARGS); \
    if (mode == ADD) PTX("cp.reduce.async.bulk.tensor." #n "d.global.shared::cta.add.bulk_group [%1, " coords "], [%0];", ARGS); \
    if (mode == AND) PTX("cp.reduce.async.bulk.tensor." #n "d.global.shared::cta.and.bulk_group [%1, " coords "], [%0];", ARGS); }
#define BOTH(n, coords, offsets) TILE(n, coords) if (rank == n) { \
    if (mode == COLUMN_LOAD) PTX("cp.async.bulk.tensor." #n "d.shared::cluster.global.im2col.mbarrier::complete_tx::bytes [%0], [%1, " coords "], [%2], " offsets ";", ARGS); \
    if (mode == COLUMN_STORE) PTX("cp.async.bulk.tensor." #n "d.global.shared::cta.im2col_no_offs.bulk_group [%1, " coords "], [%0];", ARGS); }
  TILE(1, "{%3}") TILE(2, "{%3,%4}") BOTH(3, "{%3,%4,%5}", "{%8}") BOTH(4, "{%3,%4,%5,%6}", "{%8,%9}") BOTH(5, "{%3,%4,%5,%6,%7}", "{%8,%9,%10}")
  PTX("cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;");
  // Gives a load time to finish, then finds how many bytes it told the mbarrier of.
  for (long long start = clock64(); clock64() - start < 400000;) {}
  PTX("mbarrier.arrive.shared.b64 _, [%0];", "r"(smem_addr(&bar)));
  while (!has_completed(&bar) && *bytes < SHARED) { PTX("mbarrier.expect_tx.shared.b64 [%0], 16;", "r"(smem_addr(&bar))); *bytes += 16; }
  for (int i = 0; i < SHARED / 4; i++) image[i] = s[i];
}

PFN_cuTensorMapEncodeTiled_v12000 encode_tiled;
PFN_cuTensorMapEncodeIm2col_v12000 encode_im2col;
struct Options { int type = 1, swizzle = 0, interleave = 0; vector<u32> steps = {1, 1, 1, 1, 1}; vector<int> lower, upper; vector<u32> global, shared; };

// Unless words are given, the source counts halfwords, and each run in the result is shown as `@place:first*length`.
void test(string label, Mode mode, vector<cuuint64_t> dims, vector<cuuint64_t> strides, vector<u32> box, Place at, Options o = {}) {
  bool loads = mode == LOAD || mode == COLUMN_LOAD;
  vector<u16> g(GLOBAL / 2, UNTOUCHED), s(SHARED / 2, UNTOUCHED), &source = loads ? g : s;
  for (size_t i = 0; i < source.size(); i++) source[i] = FIRST + i;
  std::copy(o.global.begin(), o.global.end(), (u32*)g.data()), std::copy(o.shared.begin(), o.shared.end(), (u32*)s.data());
  Dev<u16> global(g), shared(s);
  Dev<int> bytes(1);
  CUtensorMap map;
  strides.push_back(0);
#define TENSOR &map, CUtensorMapDataType(o.type), dims.size(), global.p, dims.data(), strides.data()
#define LAYOUT o.steps.data(), CUtensorMapInterleave(o.interleave), CUtensorMapSwizzle(o.swizzle), {}, {}
  int status = o.lower.empty() ? encode_tiled(TENSOR, box.data(), LAYOUT) : encode_im2col(TENSOR, o.lower.data(), o.upper.data(), box[0], box[1], LAYOUT);
  printf("%s:", label.c_str());
  if (status || mode == ENCODE) return (void)printf(" status %d\n", status);
  transfer<<<1, 1>>>(map, mode, dims.size(), at, (u32*)shared.p, bytes);
  vector<u16> v = loads ? shared.get() : global.get();
  printf(" %d bytes,", bytes.get()[0]);
  for (size_t i = 0; i < o.global.size(); i++) printf(" %08x", ((u32*)v.data())[i]);
  for (size_t i = 0, j; o.global.empty() && i < v.size(); i = j) {
    for (j = i + 1; j < v.size() && v[j] == (v[i] == 0 || v[i] == UNTOUCHED ? v[i] : v[j - 1] + 1);) j++;
    if (v[i] == 0) printf(" @%zu:zero*%zu", i, j - i);
    else if (v[i] != UNTOUCHED) printf(" @%zu:%d*%zu", i, v[i] - FIRST, j - i);
  }
  printf("\n");
}

int main() {
  CK(cudaGetDriverEntryPointByVersion("cuTensorMapEncodeTiled", (void**)&encode_tiled, 12000, cudaEnableDefault));
  CK(cudaGetDriverEntryPointByVersion("cuTensorMapEncodeIm2col", (void**)&encode_im2col, 12000, cudaEnableDefault));
  test("narrow_128", LOAD, {100, 30}, {2000}, {16, 5}, {{0, 0}}, {.swizzle = 3});
  test("narrow_64", LOAD, {100, 30}, {2000}, {24, 4}, {{0, 0}}, {.swizzle = 2});
  test("narrow_store", STORE, {100, 30}, {2000}, {16, 3}, {{0, 0}}, {.swizzle = 3});
  test("first_step", LOAD, {100, 30}, {2000}, {16, 2}, {{8, 0}}, {.steps = {2, 1}});
  test("uneven_step", LOAD, {100, 6}, {2000}, {8, 10}, {{8, -1}}, {.steps = {1, 3}});
  test("step_store", STORE, {100, 30}, {2000}, {8, 5}, {{8, 1}}, {.steps = {1, 2}});
  test("ragged_store", STORE, {21, 30}, {2000}, {32, 2}, {{8, 1}});

  vector<cuuint64_t> nhwc{16, 4, 3, 2}, strides{400, 4000, 20000};
  test("column", COLUMN_LOAD, nhwc, strides, {8, 30}, {{8, 1, 0, 0}}, {.lower = {-1, 0}, .upper = {-1, -1}});
  test("column_offsets", COLUMN_LOAD, nhwc, strides, {8, 20}, {{0, -1, -1, 0}, {2, 1}}, {.lower = {-1, -1}, .upper = {-1, -1}});
  test("column_steps", COLUMN_LOAD, {16, 7, 5, 2}, strides, {8, 20}, {{0, 2, 0, 0}, {1, 1}}, {.steps = {1, 2, 3, 1}, .lower = {-1, -1}, .upper = {-1, 0}});
  test("column_image_step", COLUMN_LOAD, {16, 2, 1, 3}, strides, {8, 6}, {{0, 0, 0, 0}}, {.steps = {1, 1, 1, 2}, .lower = {0, 0}, .upper = {0, 0}});
  test("column_channels", COLUMN_LOAD, {12, 4, 3, 2}, strides, {16, 5}, {{8, 0, 0, 0}}, {.swizzle = 2, .lower = {0, 0}, .upper = {0, 0}});
  test("column_3d", COLUMN_LOAD, {16, 5, 3}, {400, 4000}, {8, 12}, {{0, -2, 0}, {1}}, {.lower = {-2}, .upper = {1}});
  test("column_5d", COLUMN_LOAD, {8, 2, 2, 3, 2}, {400, 2000, 6000, 20000}, {8, 16}, {{0, 1, 0, 0, 0}, {0, 1, 1}}, {.lower = {0, -1, 0}, .upper = {0, -1, -1}});
  test("column_store", COLUMN_STORE, nhwc, strides, {8, 30}, {{8, 1, 0, 0}}, {.lower = {0, 0}, .upper = {0, 0}});
  test("column_store_inside", COLUMN_STORE, nhwc, strides, {8, 8}, {{8, 1, 0, 0}}, {.lower = {1, 0}, .upper = {-1, -1}});

  vector<cuuint64_t> slices{20, 6, 3, 2}, apart{640, 6400, 32000};
  test("interleave_3d", LOAD, {20, 6, 3}, {2000, 20000}, {8, 3, 2}, {{1, 1, 0}}, {.interleave = 1});
  test("interleave_3d_tall", LOAD, {20, 30, 3}, {800, 24000}, {8, 16, 1}, {{1, 1, 0}}, {.interleave = 1});
  test("interleave_4d", LOAD, slices, apart, {8, 2, 2, 2}, {{-1, 1, 1, 0}}, {.interleave = 1});
  test("interleave_5d", LOAD, {10, 3, 3, 3, 2}, {400, 2000, 8000, 32000}, {8, 2, 2, 2, 2}, {{3, 1, 1, 1, 0}}, {.interleave = 1});
  test("interleave_step", LOAD, slices, apart, {8, 4, 1, 1}, {{1, 1, 1, 0}}, {.interleave = 1, .steps = {3, 2, 1, 1}});
  test("interleave_swizzle", LOAD, slices, apart, {4, 3, 1, 1}, {{1, 1, 1, 0}}, {.type = 2, .swizzle = 3, .interleave = 1});
  test("interleave_32", LOAD, slices, apart, {8, 2, 2, 1}, {{14, 1, 1, 0}}, {.swizzle = 1, .interleave = 2});
  test("interleave_32_plain", LOAD, slices, apart, {8, 2, 1, 1}, {{1, 1, 1, 0}}, {.interleave = 2});
  test("interleave_store", STORE, slices, apart, {8, 2, 2, 1}, {{15, 1, 1, 0}}, {.interleave = 1});
  test("interleave_column", COLUMN_LOAD, {4, 3, 2, 2}, strides, {8, 16}, {{1, 0, 1, 0}, {1, 0}}, {.interleave = 1, .lower = {0, 0}, .upper = {-1, 0}});

  vector<u32> odd{0x3f801000, 0x3f803000, 0x3f801001, 0x7f7fffff, 0x7f800001, 0xffc12345, 0x3001, 0x80700000, 0x7f800000, 0x7fffff, 0x7fffffff, 1};
  for (int type : {7, 10, 11, 12}) {
    test("load_type_" + std::to_string(type), LOAD, {12}, {}, {12}, {}, {.type = type, .global = odd});
    test("add_type_" + std::to_string(type), ADD, {12}, {}, {12}, {}, {.type = type, .global = vector<u32>(12, 1), .shared = odd});
  }
  test("and_u64", AND, {2}, {}, {2}, {}, {.type = 4, .global = {5, 6}, .shared = {3, 3}});
  test("zero_stride", ENCODE, {100, 50}, {0}, {8, 2}, {});
  test("odd_stride", ENCODE, {100, 50}, {200}, {8, 2}, {});
  test("largest_box", ENCODE, {300, 300}, {2000}, {256, 228}, {}, {.type = 7});
  test("too_large_box", ENCODE, {300, 300}, {2000}, {256, 229}, {}, {.type = 7});
  test("wider_than_swizzle", ENCODE, {100, 50}, {2000}, {32, 2}, {}, {.swizzle = 1});
  test("few_channels", ENCODE, nhwc, strides, {4, 8}, {}, {.lower = {0, 0}, .upper = {0, 0}});
  test("no_pixels", ENCODE, nhwc, strides, {8, 0}, {}, {.lower = {0, 0}, .upper = {0, 0}});
  test("corners_meet", ENCODE, nhwc, strides, {8, 8}, {}, {.lower = {2, 0}, .upper = {-2, 0}});
  test("far_corner", ENCODE, nhwc, strides, {8, 8}, {}, {.lower = {-129, 0}, .upper = {0, 0}});
}
