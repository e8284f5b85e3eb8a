// The lowest levels of a Merkle tree: each thread takes the SHA-256 of two neighbouring digests, held as big-endian words.
#include "common.h"

__constant__ uint32_t initial[8], round_constants[64];

__device__ uint32_t rotate(uint32_t x, int bits) { return x >> bits | x << (32 - bits); }

__device__ void compress(uint32_t (&state)[8], uint32_t (&w)[16]) {
  uint32_t a = state[0], b = state[1], c = state[2], d = state[3], e = state[4], f = state[5], g = state[6], h = state[7];
#pragma unroll
  for (int i = 0; i < 64; i++) {
    if (i >= 16) {
      uint32_t x = w[(i + 1) % 16], y = w[(i + 14) % 16];
      w[i % 16] += (rotate(x, 7) ^ rotate(x, 18) ^ x >> 3) + w[(i + 9) % 16] + (rotate(y, 17) ^ rotate(y, 19) ^ y >> 10);
    }
    uint32_t t1 = h + (rotate(e, 6) ^ rotate(e, 11) ^ rotate(e, 25)) + ((e & f) ^ (~e & g)) + round_constants[i] + w[i % 16];
    uint32_t t2 = (rotate(a, 2) ^ rotate(a, 13) ^ rotate(a, 22)) + ((a & b) ^ (a & c) ^ (b & c));
    h = g, g = f, f = e, e = d + t1, d = c, c = b, b = a, a = t1 + t2;
  }
  state[0] += a, state[1] += b, state[2] += c, state[3] += d, state[4] += e, state[5] += f, state[6] += g, state[7] += h;
}

__global__ void hash_pairs(const uint32_t* children, uint32_t* parents) {
  int node = blockIdx.x * blockDim.x + threadIdx.x;
  uint32_t state[8], message[16], padding[16] = {0x80000000};
  padding[15] = 512;
  for (int i = 0; i < 8; i++) state[i] = initial[i];
  for (int i = 0; i < 16; i++) message[i] = children[node * 16 + i];
  compress(state, message);
  compress(state, padding);
  for (int i = 0; i < 8; i++) parents[node * 8 + i] = state[i];
}

// The standard's constants are the fractions of the primes' square and cube roots.
static void set_constants() {
  std::vector<uint32_t> squares, cubes;
  for (int n = 2; cubes.size() < 64; n++) {
    int divisor = 2;
    while (n % divisor) divisor++;
    if (divisor < n) continue;
    squares.push_back((uint64_t)ldexp(sqrt((double)n), 32));
    cubes.push_back((uint64_t)ldexp(cbrt((double)n), 32));
  }
  CHECK(cudaMemcpyToSymbol(initial, squares.data(), sizeof initial));
  CHECK(cudaMemcpyToSymbol(round_constants, cubes.data(), sizeof round_constants));
}

int main(int argc, char** argv) {
  Size size(argc, argv);
  int nodes = size(1024, 65536, 262144);
  Rng rng(214);
  set_constants();
  Buffer<uint32_t> leaves(rng.ints<uint32_t>(nodes * 16, ~0u)), lower(nodes * 8), upper(nodes * 4);
  hash_pairs<<<nodes / 128, 128>>>(leaves, lower);
  hash_pairs<<<nodes / 256, 128>>>(lower, upper);
  print_ints("digests", upper.read());
  return 0;
}
