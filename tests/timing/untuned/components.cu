// Labels the connected regions of a binary image by union-find. A region's label is its first pixel.
#include "common.h"

__device__ int root_of(const volatile int* parent, int i) {
  for (int above; (above = parent[i]) != i;) i = above;
  return i;
}

__device__ void unite(int* parent, int a, int b) {
  while ((a = root_of(parent, a)) != (b = root_of(parent, b))) {
    int low = min(a, b), high = max(a, b);
    a = atomicMin(&parent[high], low);
    if (a == high) return;
    b = low;
  }
}

__global__ void link_left(const uint8_t* image, int* parent, int width, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) parent[i] = !image[i] ? -1 : i % width && image[i - 1] ? i - 1 : i;
}

__global__ void merge_upwards(const uint8_t* image, int* parent, int width, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= width && i < n && image[i] && image[i - width]) unite(parent, i, i - width);
}

__global__ void label_pixels(const int* parent, int* labels, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) labels[i] = parent[i] < 0 ? -1 : root_of(parent, i);
}

int main(int argc, char** argv) {
  Size size(argc, argv);
  int width = size(160, 1024, 2048), n = width * size(120, 768, 1536), blocks = ceil_div(n, 256);
  Rng rng(311);
  Buffer<uint8_t> image(rng.ints<uint8_t>(n, 2));
  Buffer<int> parent(n), labels(n);
  link_left<<<blocks, 256>>>(image, parent, width, n);
  merge_upwards<<<blocks, 256>>>(image, parent, width, n);
  label_pixels<<<blocks, 256>>>(parent, labels, n);
  print_ints("labels", labels.read());
  return 0;
}
