// Two layers of a convolutional network, with shapes known only at run time: max pooling, then im2col for the next GEMM.
#include "common.h"

struct Window {
  int side, stride, padding;
  __host__ __device__ int outputs(int inputs) const { return (inputs + 2 * padding - side) / stride + 1; }
};

__global__ void max_pool(const float* in, float* out, int* winner, int count, int side, int pooled, Window window) {
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += gridDim.x * blockDim.x) {
    int left = i % pooled * window.stride - window.padding, top = i / pooled % pooled * window.stride - window.padding, best_at = -1;
    const float* plane = in + i / pooled / pooled * side * side;
    float best = -INFINITY;
    for (int y = max(top, 0); y < min(top + window.side, side); y++)
      for (int x = max(left, 0); x < min(left + window.side, side); x++)
        if (plane[y * side + x] > best) best_at = y * side + x, best = plane[best_at];
    out[i] = best, winner[i] = best_at;
  }
}

__global__ void im2col(const float* in, float* columns, int count, int side, int outputs, Window window) {
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += gridDim.x * blockDim.x) {
    int column = i % outputs, row = i / outputs % outputs, channel = i / outputs / outputs;
    float* to = columns + (channel * window.side * window.side * outputs + row) * outputs + column;
    for (int dy = 0; dy < window.side; dy++)
      for (int dx = 0; dx < window.side; dx++, to += outputs * outputs) {
        int y = row * window.stride - window.padding + dy, x = column * window.stride - window.padding + dx;
        *to = y >= 0 && x >= 0 && y < side && x < side ? in[(channel * side + y) * side + x] : 0;
      }
  }
}

int main(int argc, char** argv) {
  Size size(argc, argv);
  Window pool{3, 2, 1}, filter{3, 1, 1};
  int channels = size(8, 128, 512), side = size(56, 112, 112), pooled = pool.outputs(side), count = channels * pooled * pooled;
  Rng rng(216);
  Buffer<float> in(rng.reals(channels * side * side, -1, 1)), out(count), columns(count * filter.side * filter.side);
  Buffer<int> winner(count);
  max_pool<<<ceil_div(count, 512), 512>>>(in, out, winner, count, side, pooled, pool);
  im2col<<<ceil_div(count, 512), 512>>>(out, columns, count, pooled, filter.outputs(pooled), filter);
  print_ints("winner", winner.read());
  print_reals("columns", columns.read());
  return 0;
}
