// Counts a dictionary's words in a text: a thread walks a trie from each position until it falls off.
#include "common.h"

constexpr int LETTERS = 26, LONGEST = 10;

__global__ void match_words(const uint8_t* text, int n, const int* next, const int* word_at, int* counts) {
  int start = blockIdx.x * blockDim.x + threadIdx.x, node = 0;
  for (int i = start; i < n; i++) {
    node = next[node * LETTERS + text[i] - 'a'];
    if (node == 0) break;
    if (word_at[node] >= 0) atomicAdd(&counts[word_at[node]], 1);
  }
}

int main(int argc, char** argv) {
  Size size(argc, argv);
  int n = size(20000, 1200000, 6000000), words = size(200, 3000, 10000);
  Rng rng(306);
  std::vector<uint8_t> letters(n);
  for (uint8_t& c : letters) c = 'a' + rng.below(1 + rng.below(LETTERS));  // early letters are commoner
  std::vector<int> edges(LETTERS), ends(1, -1);
  for (int word = 0; word < words; word++) {
    int from = rng.below(n - LONGEST), length = 4 + rng.below(LONGEST - 3), node = 0;
    for (int i = from; i < from + length; i++) {
      int edge = node * LETTERS + letters[i] - 'a';
      if (!edges[edge]) {
        edges[edge] = ends.size();
        ends.push_back(-1);
        edges.resize(ends.size() * LETTERS);
      }
      node = edges[edge];
    }
    ends[node] = word;
  }
  Buffer<uint8_t> text(letters);
  Buffer<int> next(edges), word_at(ends), counts(std::vector<int>(words, 0));
  match_words<<<ceil_div(n, 256), 256>>>(text, n, next, word_at, counts);
  print_ints("counts", counts.read());
  return 0;
}
