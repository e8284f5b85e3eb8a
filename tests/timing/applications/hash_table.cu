// Group-by in an open-addressing hash table: atomicCAS claims a slot, atomicAdd sums into it, then keys are looked up.
#include "common.h"

constexpr unsigned VACANT = ~0u;
struct Slot {
  unsigned key, total;
};

__device__ unsigned scramble(unsigned x) {
  x = (x ^ x >> 16) * 0x85ebca6b;
  x = (x ^ x >> 13) * 0xc2b2ae35;
  return x ^ x >> 16;
}

__global__ void table_clear(Slot* table) { table[blockIdx.x * blockDim.x + threadIdx.x] = {VACANT, 0}; }

__global__ void table_insert(Slot* table, unsigned mask, const unsigned* keys, const unsigned* values, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  unsigned key = keys[i];
  for (unsigned at = scramble(key) & mask;; at = (at + 1) & mask) {
    unsigned owner = atomicCAS(&table[at].key, VACANT, key);
    if (owner == VACANT || owner == key) {
      atomicAdd(&table[at].total, values[i]);
      return;
    }
  }
}

__global__ void table_find(const Slot* table, unsigned mask, const unsigned* keys, unsigned* totals, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  unsigned key = keys[i], at = scramble(key) & mask;
  while (table[at].key != key && table[at].key != VACANT) at = (at + 1) & mask;
  totals[i] = table[at].total;
}

int main(int argc, char** argv) {
  Size size(argc, argv);
  int slots = size(1 << 15, 1 << 21, 1 << 23), n = slots / 2;
  Rng rng(110);
  Buffer<Slot> table(slots);
  Buffer<unsigned> keys(rng.ints<unsigned>(n, 2 * n)), values(rng.ints<unsigned>(n, 100)), wanted(rng.ints<unsigned>(n, 2 * n)), totals(n);
  table_clear<<<slots / 512, 512>>>(table);
  table_insert<<<ceil_div(n, 256), 256>>>(table, slots - 1, keys, values, n);
  table_find<<<ceil_div(n, 256), 256>>>(table, slots - 1, wanted, totals, n);
  print_ints("totals", totals.read());
  return 0;
}
