// The first rounds of blocked Floyd-Warshall: the pivot tile, then its row and column of tiles, then all the others.
#include "common.h"

constexpr int TILE = 32;
using Tile = int[TILE][TILE];

__device__ int& cell(int* distance, int n, int row, int column) { return distance[(row * TILE + threadIdx.y) * n + column * TILE + threadIdx.x]; }

// `own` is one of the other two, so each step must see the one before.
__device__ int relax_in_place(Tile own, Tile from, Tile to) {
  int x = threadIdx.x, y = threadIdx.y;
  for (int k = 0; k < TILE; k++) {
    __syncthreads();
    int through = from[y][k] + to[k][x];
    if (through < own[y][x]) own[y][x] = through;
  }
  return own[y][x];
}

__global__ void relax_pivot(int* distance, int n, int round) {
  __shared__ Tile pivot;
  int& mine = cell(distance, n, round, round);
  pivot[threadIdx.y][threadIdx.x] = mine;
  mine = relax_in_place(pivot, pivot, pivot);
}

__global__ void relax_cross(int* distance, int n, int round) {
  __shared__ Tile pivot, own;
  if (blockIdx.x == round) return;
  int& mine = blockIdx.y ? cell(distance, n, blockIdx.x, round) : cell(distance, n, round, blockIdx.x);
  pivot[threadIdx.y][threadIdx.x] = cell(distance, n, round, round);
  own[threadIdx.y][threadIdx.x] = mine;
  mine = blockIdx.y ? relax_in_place(own, own, pivot) : relax_in_place(own, pivot, own);
}

__global__ void relax_rest(int* distance, int n, int round) {
  __shared__ Tile from, to;
  if (blockIdx.x == round || blockIdx.y == round) return;
  from[threadIdx.y][threadIdx.x] = cell(distance, n, blockIdx.y, round);
  to[threadIdx.y][threadIdx.x] = cell(distance, n, round, blockIdx.x);
  __syncthreads();
  int &mine = cell(distance, n, blockIdx.y, blockIdx.x), best = mine;
  for (int k = 0; k < TILE; k++) best = min(best, from[threadIdx.y][k] + to[k][threadIdx.x]);
  mine = best;
}

int main(int argc, char** argv) {
  Size size(argc, argv);
  int n = size(96, 896, 1792), tiles = n / TILE;
  Rng rng(212);
  Buffer<int> distance(rng.ints(n * n, 10000));
  dim3 block(TILE, TILE);
  for (int round = 0; round < 2; round++) {
    relax_pivot<<<1, block>>>(distance, n, round);
    relax_cross<<<dim3(tiles, 2), block>>>(distance, n, round);
    relax_rest<<<dim3(tiles, tiles), block>>>(distance, n, round);
  }
  print_ints("distance", distance.read());
  return 0;
}
