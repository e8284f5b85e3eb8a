// A wide perceptron layer: partial sums for its hidden units, then the weights' update with momentum.
#include "common.h"

constexpr int HIDDEN = 16, ROWS = 16;

__global__ void layer_forward(const float* input, const float* weights, float* partial) {
  __shared__ float unit[ROWS], product[ROWS][HIDDEN];
  int x = threadIdx.x, y = threadIdx.y, row = blockIdx.x * ROWS + y;
  if (x == 0) unit[y] = input[row];
  __syncthreads();
  product[y][x] = weights[row * (HIDDEN + 1) + x + 1] * unit[y];  // column 0 is the bias unit's
  __syncthreads();
  for (int span = 1; span < blockDim.y; span *= 2) {
    if (y % (2 * span) == 0) product[y][x] += product[y + span][x];
    __syncthreads();
  }
  if (x == 0) partial[blockIdx.x * HIDDEN + y] = product[0][y];
}

__global__ void adjust_weights(const float* delta, const float* input, float* weights, float* previous) {
  int row = blockIdx.x * ROWS + threadIdx.y, i = row * (HIDDEN + 1) + threadIdx.x + 1;
  float change = 0.3 * delta[threadIdx.x] * input[row] + 0.3 * previous[i];
  weights[i] += change;
  previous[i] = change;
}

int main(int argc, char** argv) {
  Size size(argc, argv);
  int inputs = size(1024, 65536, 262144), blocks = inputs / ROWS, n = inputs * (HIDDEN + 1);
  Rng rng(205);
  Buffer<float> input(rng.reals(inputs, 0, 1)), weights(rng.reals(n, -1, 1)), previous(rng.reals(n, -0.1f, 0.1f));
  Buffer<float> delta(rng.reals(HIDDEN, -1, 1)), partial(blocks * HIDDEN);
  layer_forward<<<blocks, dim3(HIDDEN, ROWS)>>>(input, weights, partial);
  adjust_weights<<<blocks, dim3(HIDDEN, ROWS)>>>(delta, input, weights, previous);
  print_reals("partial", partial.read());
  print_reals("weights", weights.read());
  return 0;
}
