// Conway's game of life on a torus, a byte to a cell, and a count of the survivors.
#include "common.h"

__global__ void generation(const uint8_t* cells, uint8_t* next, int width, int height) {
  int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x >= width || y >= height) return;
  int left = (x + width - 1) % width, right = (x + 1) % width;
  int above = (y + height - 1) % height * width, here = y * width, below = (y + 1) % height * width;
  int alive = cells[above + left] + cells[above + x] + cells[above + right] + cells[here + left] + cells[here + right] +
              cells[below + left] + cells[below + x] + cells[below + right];
  next[here + x] = alive == 3 || (alive == 2 && cells[here + x]);
}

__global__ void census(const uint8_t* cells, int n, int* population) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  int alive = __syncthreads_count(i < n && cells[i]);
  if (threadIdx.x == 0) atomicAdd(population, alive);
}

int main(int argc, char** argv) {
  Size size(argc, argv);
  int width = size(150, 1200, 2400), height = size(100, 750, 1500), n = width * height;
  Rng rng(307);
  Buffer<uint8_t> cells(rng.ints<uint8_t>(n, 2)), next(n);
  Buffer<int> population(std::vector<int>(1));
  dim3 block(16, 16), grid(ceil_div(width, 16), ceil_div(height, 16));
  generation<<<grid, block>>>(cells, next, width, height);
  generation<<<grid, block>>>(next, cells, width, height);
  census<<<ceil_div(n, 512), 512>>>(cells, n, population);
  print_ints("cells", cells.read());
  print_ints("population", population.read());
  return 0;
}
