// A MobileNet layer in training, stored NCHW: a 3x3 depthwise convolution, batch statistics, and normalisation with ReLU6.
#include "common.h"

__global__ void depthwise(const float* __restrict__ in, const float* __restrict__ weights, float* out, int channels, int side, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  int x = i % side, y = i / side % side, channel = i / (side * side) % channels;
  float sum = 0;
  for (int dy = -1; dy <= 1; dy++)
    for (int dx = -1; dx <= 1; dx++)
      if (x + dx >= 0 && x + dx < side && y + dy >= 0 && y + dy < side) sum += weights[channel * 9 + dy * 3 + dx + 4] * in[i + dy * side + dx];
  out[i] = sum;
}

__device__ float2 warp_sum(float2 v) {
  for (int step = 16; step; step /= 2) v.x += __shfl_down_sync(~0u, v.x, step), v.y += __shfl_down_sync(~0u, v.y, step);
  return v;
}

// A block for each channel finds its mean and the inverse of its deviation.
__global__ void batch_statistics(const float* values, float2* statistics, int batch, int area) {
  __shared__ float2 partial[32];
  int t = threadIdx.x;
  float2 sums = {};
  for (int image = 0; image < batch; image++)
    for (int i = t; i < area; i += blockDim.x) {
      float v = values[(image * gridDim.x + blockIdx.x) * area + i];
      sums.x += v, sums.y += v * v;
    }
  sums = warp_sum(sums);
  if (t % 32 == 0) partial[t / 32] = sums;
  __syncthreads();
  if (t >= 32) return;
  sums = warp_sum(t < blockDim.x / 32 ? partial[t] : float2{});
  float mean = sums.x / (batch * area);
  if (t == 0) statistics[blockIdx.x] = {mean, rsqrtf(sums.y / (batch * area) - mean * mean + 1e-5f)};
}

__global__ void normalise_relu6(float* values, const float2* statistics, const float* gain, const float* bias, int area) {
  int channel = blockIdx.x;
  float scale = gain[channel] * statistics[channel].y, shift = bias[channel] - statistics[channel].x * scale;
  float* plane = values + (blockIdx.y * gridDim.x + channel) * area;
  for (int i = threadIdx.x; i < area; i += blockDim.x) plane[i] = fminf(fmaxf(plane[i] * scale + shift, 0), 6);
}

int main(int argc, char** argv) {
  Size size(argc, argv);
  int batch = size(2, 6, 32), channels = size(16, 192, 192), side = 28, area = side * side, n = batch * channels * area;
  Rng rng(314);
  Buffer<float> in(rng.reals(n, 0, 1)), weights(rng.reals(channels * 9, -1, 1)), out(n);
  Buffer<float> gain(rng.reals(channels, 0.5f, 2)), bias(rng.reals(channels, 0, 1));
  Buffer<float2> statistics(channels);
  depthwise<<<ceil_div(n, 256), 256>>>(in, weights, out, channels, side, n);
  batch_statistics<<<channels, 256>>>(out, statistics, batch, area);
  normalise_relu6<<<dim3(channels, batch), 128>>>(out, statistics, gain, bias, area);
  print_reals("out", out.read());
  return 0;
}
