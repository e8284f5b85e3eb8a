// Searches a B+ tree of 32-way nodes: a warp for each point query, and a thread for each range's sum.
#include <climits>

#include "common.h"

constexpr int WAYS = 32;
struct Node {
  int keys[WAYS], links[WAYS];  // a child's least key and its index; in a leaf, a key and its value
};

__global__ void find_keys(const Node* nodes, int root, int height, const int* queries, int* values, int n) {
  int q = (blockIdx.x * blockDim.x + threadIdx.x) / WAYS, lane = threadIdx.x % WAYS;
  if (q >= n) return;
  int key = queries[q], at = root;
  for (int level = 1; level < height; level++) at = nodes[at].links[__popc(__ballot_sync(~0u, nodes[at].keys[lane] <= key)) - 1];
  unsigned found = __ballot_sync(~0u, nodes[at].keys[lane] == key);
  if (lane == 0) values[q] = found ? nodes[at].links[__ffs(found) - 1] : -1;
}

__global__ void sum_ranges(const Node* nodes, int root, int height, const int* queries, int span, int* sums, int n) {
  int q = blockIdx.x * blockDim.x + threadIdx.x;
  if (q >= n) return;
  int low = queries[q], at = root, slot = 0, sum = 0;
  for (int level = 1; level <= height; level++) {
    slot = 0;
    for (int step = WAYS / 2; step; step /= 2)
      if (nodes[at].keys[slot + step] <= low) slot += step;
    if (level < height) at = nodes[at].links[slot];
  }
  while (nodes[at].keys[slot] < low + span) {
    if (nodes[at].keys[slot] >= low) sum += nodes[at].links[slot];
    if (++slot == WAYS) slot = 0, at++;  // the leaves lie in order
  }
  sums[q] = sum;
}

int main(int argc, char** argv) {
  Size size(argc, argv);
  int records = size(20000, 1000000, 4000000), n = size(1500, 50000, 250000), span = 40, height = 0;
  Rng rng(310);
  std::vector<int2> entries(records);
  for (int i = 1; i < records; i++) entries[i] = {entries[i - 1].x + 1 + (int)rng.below(4), (int)rng.below(1000)};
  Buffer<int> queries(rng.ints(n, entries.back().x - span)), values(n), sums(n);
  std::vector<Node> tree;
  for (; entries.size() > 1; height++) {
    std::vector<int2> parents;
    entries.resize(ceil_div(entries.size(), WAYS) * WAYS, {INT_MAX, 0});
    for (size_t first = 0; first < entries.size(); first += WAYS) {
      parents.push_back({entries[first].x, (int)tree.size()});
      Node& node = tree.emplace_back();
      for (int i = 0; i < WAYS; i++) node.keys[i] = entries[first + i].x, node.links[i] = entries[first + i].y;
    }
    entries = parents;
  }
  Buffer<Node> nodes(tree);
  find_keys<<<ceil_div(n * WAYS, 256), 256>>>(nodes, entries[0].y, height, queries, values, n);
  sum_ranges<<<ceil_div(n, 128), 128>>>(nodes, entries[0].y, height, queries, span, sums, n);
  print_ints("values", values.read());
  print_ints("sums", sums.read());
  return 0;
}
