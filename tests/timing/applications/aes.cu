// AES-128 in counter mode with four lookup tables in shared memory, whose random indices conflict on banks.
#include "common.h"

struct RoundKeys {
  unsigned word[44];
};

__global__ void aes_counter_mode(uint4* data, const unsigned* first_table, RoundKeys keys, int blocks) {
  __shared__ unsigned table[4][256];
  unsigned entry = first_table[threadIdx.x];
  for (int k = 0; k < 4; k++) table[k][threadIdx.x] = __funnelshift_r(entry, entry, 8 * k);
  __syncthreads();
  for (unsigned i = blockIdx.x * blockDim.x + threadIdx.x; i < blocks; i += gridDim.x * blockDim.x) {
    unsigned s[4] = {keys.word[0], keys.word[1], keys.word[2], keys.word[3] ^ i};
#pragma unroll
    for (int round = 1; round <= 10; round++) {
      unsigned next[4];
      for (int c = 0; c < 4; c++) {
        unsigned w = s[c] >> 24, x = s[(c + 1) % 4] >> 16 & 255, y = s[(c + 2) % 4] >> 8 & 255, z = s[(c + 3) % 4] & 255;
        next[c] = round < 10 ? table[0][w] ^ table[1][x] ^ table[2][y] ^ table[3][z]
                             : table[2][w] & 0xff000000 | table[3][x] & 0xff0000 | table[0][y] & 0xff00 | table[1][z] & 0xff;
      }
      for (int c = 0; c < 4; c++) s[c] = next[c] ^ keys.word[4 * round + c];
    }
    uint4 text = data[i];
    data[i] = {text.x ^ s[0], text.y ^ s[1], text.z ^ s[2], text.w ^ s[3]};
  }
}

static unsigned twice(unsigned x) { return x << 1 ^ (x >> 7) * 0x11b; }

// The inverse in GF(256), through powers of 3, then the affine map.
static std::vector<unsigned> substitution_box() {
  std::vector<unsigned> power{1}, box(256, 0x63);
  while (power.size() < 256) power.push_back(power.back() ^ twice(power.back()));
  for (int i = 0; i < 255; i++) {
    unsigned x = power[255 - i], spread = x ^ x << 1 ^ x << 2 ^ x << 3 ^ x << 4;
    box[power[i]] = (spread ^ spread >> 8 ^ 0x63) & 255;
  }
  return box;
}

int main(int argc, char** argv) {
  Size size(argc, argv);
  int blocks = size(8192, 786432, 4194304);
  std::vector<unsigned> box = substitution_box(), entries;
  for (unsigned s : box) entries.push_back(twice(s) << 24 | s << 16 | s << 8 | (twice(s) ^ s));
  RoundKeys keys = {0x2b7e1516, 0x28aed2a6, 0xabf71588, 0x09cf4f3c};
  for (unsigned i = 4, constant = 1; i < 44; i++) {
    unsigned w = keys.word[i - 1];
    if (i % 4 == 0) {
      w = (box[w >> 16 & 255] ^ constant) << 24 | box[w >> 8 & 255] << 16 | box[w & 255] << 8 | box[w >> 24];
      constant = twice(constant);
    }
    keys.word[i] = keys.word[i - 4] ^ w;
  }
  Buffer<unsigned> table(entries), data(Rng(115).ints<unsigned>(4 * blocks, ~0u));
  aes_counter_mode<<<size(16, 768, 2048), 256>>>((uint4*)data.ptr, table, keys, blocks);
  print_ints("cipher", data.read());
  return 0;
}
