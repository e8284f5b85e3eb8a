// Global alignment scores of protein pairs: a block per pair sweeps the anti-diagonals, with a barrier after each.
#include "common.h"

constexpr int LENGTH = 128, LETTERS = 20, GAP = 4;

// Thread t owns row t + 1 of the table; only three diagonals are kept.
__global__ void align_pairs(const char* queries, const char* targets, const int* __restrict__ substitution, int* scores) {
  __shared__ int diagonal[3][LENGTH + 1];
  __shared__ char target[LENGTH];
  int t = threadIdx.x, row = t + 1;
  const int* similarity = substitution + queries[blockIdx.x * LENGTH + t] * LETTERS;
  target[t] = targets[blockIdx.x * LENGTH + t];
  for (int d = 0; d <= 2 * LENGTH; d++) {
    int *now = diagonal[d % 3], *last = diagonal[(d + 2) % 3], *before = diagonal[(d + 1) % 3];
    int column = d - row;
    if (t == 0) now[0] = -GAP * d;
    if (column == 0)
      now[row] = -GAP * row;
    else if (column > 0 && column <= LENGTH)
      now[row] = max(before[row - 1] + similarity[target[column - 1]], max(last[row - 1], last[row]) - GAP);
    __syncthreads();
  }
  if (t == 0) scores[blockIdx.x] = diagonal[2 * LENGTH % 3][LENGTH];
}

int main(int argc, char** argv) {
  Size size(argc, argv);
  int pairs = size(8, 500, 2500);
  Rng rng(106);
  std::vector<int> table = rng.ints(LETTERS * LETTERS, 5);
  for (int i = 0; i < LETTERS * LETTERS; i++) table[i] += i % (LETTERS + 1) ? -3 : 5;
  Buffer<char> queries(rng.ints<char>(pairs * LENGTH, LETTERS)), targets(rng.ints<char>(pairs * LENGTH, LETTERS));
  Buffer<int> substitution(table), scores(pairs);
  align_pairs<<<pairs, LENGTH>>>(queries, targets, substitution, scores);
  print_ints("scores", scores.read());
  return 0;
}
