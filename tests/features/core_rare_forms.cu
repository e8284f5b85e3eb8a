// PTX that ptxas takes and no compiler writes, indirect calls of like signatures, and old versions.
// nvcc: -O2 -std=c++17 -arch=sm_90 -lcuda
#include <cuda.h>

#include <set>

#include "common.h"

// Runs `body` on each thread's own 16 words, which `d0` points to. The first four are in `r0` to `r3`.
static vector<u32> run(vector<u32> words, const string& body, const string& before = "", u32 blocks = 1,
                       const string& header = ".version 8.3 .target sm_90") {
  string text = header + " .address_size 64\n" + before + R"(
    .entry k(.param .u64 data) {
      .reg .pred p; .reg .b32 r<32>; .reg .b64 d<8>;
      ld.param.u64 d0, [data]; mov.u32 r4, %tid.x; mov.u32 r5, %ctaid.x; mov.u32 r6, %ntid.x;
      mad.lo.u32 r4, r5, r6, r4; mad.wide.u32 d0, r4, 64, d0; ld.global.v4.u32 {r0, r1, r2, r3}, [d0];
    )" + body + "}";
  Dev<u32> data(words);
  CUmodule module;
  CUfunction kernel;
  void* args[] = {&data.p};
  CK(cuModuleLoadData(&module, text.c_str()));
  CK(cuModuleGetFunction(&kernel, module, "k"));
  CK(cuLaunchKernel(kernel, blocks, 1, 1, words.size() / 16 / blocks, 1, 1, 0, nullptr, args, nullptr));
  return data.get();
}

// Every four of the values, one combination for each thread.
static vector<u32> combinations(const vector<u32>& values) {
  size_t n = values.size();
  vector<u32> words(16 * n * n * n * n);
  for (size_t thread = 0; thread < words.size() / 16; thread++)
    for (size_t at = 0, rest = thread; at < 4; at++, rest /= n) words[16 * thread + at] = values[rest % n];
  return words;
}

static void saturating_carries() {
  auto words = combinations({0, 1, 0x7fffffff, 0x80000000, 0xffffffff});
  for (string form : {"addc.sat.s32 r0, r0, r1", "subc.sat.s32 r0, r0, r1", "madc.hi.sat.s32 r0, r0, r1, r2"})
    show(form.substr(0, form.find(' ')), run(words, "add.cc.u32 r3, r3, r3;" + form + "; st.u32 [d0], r0;"));
}

static void wide_registers() {
  list("b128", run({0x8899aabb, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16}, R"(
    .reg .b128 q; ld.b128 q, [d0]; st.u16 [d0+4], q; ld.u8 q, [d0+1]; st.b128 [d0+16], q;
    mov.b128 q, -2; st.b128 [d0+32], q; st.b128 [d0+48], 7;)"));
}

static void vector_arguments() {
  show("vector arguments", run(combinations({1, 20, 300}), R"(
    .reg .v2 .b32 in; .reg .v4 .b32 out; mov.v2.b32 in, {r0, r1}; mov.v4.b32 out, {9, 9, 9, 9};
    setp.ne.u32 p, r3, 1; @p call (out), spread, (in, r2); st.v4.b32 [d0], out;)", R"(
    .func (.reg .v4 .b32 y) spread(.reg .v2 .b32 x, .reg .b32 z) {
      .reg .pred p; mov.v4.b32 y, {x.y, x.x, z, z}; setp.eq.u32 p, z, 20; @p ret; add.u32 y.w, x.x, x.y;
    })"));
}

// Each call must find its target among others with more, wider or no parameters or results.
static void indirect_calls() {
  show("indirect calls", run(combinations({0, 1, 6}), R"(
    and.b32 r4, r0, 1; mov.u64 d1, table; mad.wide.u32 d1, r4, 8, d1;
    word: .callprototype (.param .b32 _) _ (.param .b32 _);
    pair: .callprototype (.param .b32 _) _ (.param .b32 _, .param .b32 _);
    long: .callprototype (.param .b64 _) _ (.param .b64 _);
    none: .callprototype _ (.param .b64 _);
    ld.global.u64 d2, [d1]; call (r5), d2, (r1), word;
    ld.global.u64 d2, [d1+16]; call (r6), d2, (r1, r2), pair;
    mov.b64 d3, {r2, r3}; ld.global.u64 d2, [d1+32]; call (d4), d2, (d3), long;
    st.v2.u32 [d0], {r5, r6}; st.u64 [d0+8], d4; ld.global.u64 d2, [d1+48]; call d2, (d0), none;)", R"(
    .func (.param .b32 y) a(.param .b32 x) { .reg .b32 r; ld.param.b32 r, [x]; not.b32 r, r; st.param.b32 [y], r; }
    .func (.param .f32 y) b(.param .f32 x) { st.param.f32 [y], 1.5; }
    .func (.param .b32 y) c(.param .b32 x, .param .b32 z) { .reg .b32 r; ld.param.b32 r, [z]; st.param.b32 [y], r; }
    .func (.param .b32 y) d(.param .b32 x, .param .b32 z) { .reg .b32 r; ld.param.b32 r, [x]; st.param.b32 [y], r; }
    .func (.param .b64 y) e(.param .b64 x) { .reg .b64 r; ld.param.b64 r, [x]; not.b64 r, r; st.param.b64 [y], r; }
    .func (.param .b64 y) f(.param .b64 x) { .reg .b32 r; ld.param.b32 r, [x+4]; st.param.v2.b32 [y], {r, r}; }
    .func g(.param .b64 x) { .reg .b64 r; ld.param.b64 r, [x]; st.u32 [r+16], 11; }
    .func h(.param .b64 x) { .reg .b64 r; ld.param.b64 r, [x]; st.u32 [r+20], 12; }
    .global .u64 table[8] = {a, b, c, d, e, f, g, h};)"));
}

// PTX before 6.5 could ask for finite results of `wmma.mma`, to no effect on an H100.
static void finite_products() {
  auto words = combinations({0x7f800000, 0xff800000, 0x7fc00000, 0x40490fdb});
  auto halves = combinations({0x7c00fc00, 0x7e003c00, 0xc000fe00, 0x7bff0001});
  string zeros = "{r9, r9, r9, r9, r9, r9, r9, r9}, ", eight = "{r0, r1, r2, r3, r4, r5, r6, r7}";
  auto product = [&](string types, string sum) {
    return "mov.b32 r9, 0; mov.v4.b32 {r4, r5, r6, r7}, {r0, r1, r2, r3};"
           "wmma.mma.sync.aligned.row.col.m16n16k16." + types + ".satfinite " + sum + ", " + zeros + zeros + sum +
           "; st.v4.u32 [d0], {r0, r1, r2, r3};";
  };
  string old = ".version 6.3 .target sm_70";
  show("satfinite f32", run(words, product("f32.f32", eight), "", 1, old));
  show("satfinite f16", run(halves, product("f16.f16", "{r0, r1, r2, r3}"), "", 1, old));
}

static void special_registers() {
  auto words = run(vector<u32>(16 * 8, 1), "mov.u32 r0, %smid; mov.u64 d1, %current_graph_exec;"
                                           "st.u32 [d0], r0; st.u64 [d0+8], d1;", "", 8);
  std::set<u32> multiprocessors;
  for (int block = 0; block < 8; block++) multiprocessors.insert(words[16 * block]);
  printf("8 blocks on %zu multiprocessors, in graph %u\n", multiprocessors.size(), words[2] | words[3]);
}

// Two of four warps exit, and the others meet in pairs and then count one another.
static void counted_barriers() {
  show("counted barriers", run(vector<u32>(16 * 128), R"(
    setp.ge.u32 p, r4, 64; @p exit; setp.lt.u32 p, r4, 40;
    bar.sync 1, 64; bar.red.popc.u32 r0, 2, 64, p; bar.red.popc.u32 r1, 0, !p; st.v2.u32 [d0], {r0, r1};)"));
}

int main() {
  saturating_carries();
  wide_registers();
  vector_arguments();
  indirect_calls();
  finite_products();
  special_registers();
  counted_barriers();
}
