// The two ends of a training step: cross-entropy loss with its gradient in place, and an AdamW update.
#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>

#include "common.h"

namespace cg = cooperative_groups;

// A warp per row, with a running maximum.
__global__ void cross_entropy(float* logits, const int* label, float* loss, int classes) {
  auto warp = cg::tiled_partition<32>(cg::this_thread_block());
  int row = blockIdx.x * warp.meta_group_size() + warp.meta_group_rank(), target = label[row];
  float *x = logits + (size_t)row * classes, top = -INFINITY, sum = 0;
  for (int i = warp.thread_rank(); i < classes; i += 32) {
    float higher = fmaxf(top, x[i]);
    sum = sum * expf(top - higher) + expf(x[i] - higher);
    top = higher;
  }
  float highest = cg::reduce(warp, top, cg::greater<float>());
  float log_total = highest + logf(cg::reduce(warp, sum * expf(top - highest), cg::plus<float>()));
  for (int i = warp.thread_rank(); i < classes; i += 32) {
    if (i == target) loss[row] = log_total - x[i];
    x[i] = expf(x[i] - log_total) - (i == target);
  }
}

struct Adam {
  float rate, beta1, beta2, correction1, correction2, epsilon, decay;
};

__global__ void adamw(float* weight, const float* gradient, float* mean, float* variance, size_t n, Adam adam) {
  size_t i = (size_t)blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  float g = gradient[i], m = adam.beta1 * mean[i] + (1 - adam.beta1) * g, v = adam.beta2 * variance[i] + (1 - adam.beta2) * g * g;
  mean[i] = m, variance[i] = v;
  weight[i] -= adam.rate * (m / adam.correction1 / (sqrtf(v / adam.correction2) + adam.epsilon) + adam.decay * weight[i]);
}

int main(int argc, char** argv) {
  Size size(argc, argv);
  int rows = size(32, 2048, 8192), classes = 1000, n = size(30000, 2000000, 8000000);
  Rng rng(218);
  Buffer<float> logits(rng.reals(rows * classes, -6, 6)), loss(rows);
  Buffer<int> label(rng.ints(rows, classes));
  Buffer<float> weight(rng.reals(n, -1, 1)), gradient(rng.reals(n, -1, 1)), mean(rng.reals(n, -0.5f, 0.5f)), variance(rng.reals(n, 0.01f, 0.3f));
  cross_entropy<<<rows / 4, 128>>>(logits, label, loss, classes);
  adamw<<<ceil_div(n, 512), 512>>>(weight, gradient, mean, variance, n, {0.05f, 0.9f, 0.999f, 0.65f, 0.01f, 1e-8f, 0.1f});
  print_reals("loss", loss.read());
  print_reals("logits", logits.read());
  print_reals("weight", weight.read());
  return 0;
}
