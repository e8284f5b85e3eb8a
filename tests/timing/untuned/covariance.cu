// The covariance matrix of a table of samples: column means, centring, and products for the upper triangle.
#include "common.h"

__global__ void column_means(const float* data, float* means, int samples, int features) {
  int j = blockIdx.x * blockDim.x + threadIdx.x;
  if (j >= features) return;
  float sum = 0;
  for (int s = 0; s < samples; s++) sum += data[s * features + j];
  means[j] = sum / samples;
}

__global__ void centre(float* data, const float* means, int samples, int features) {
  int j = blockIdx.x * blockDim.x + threadIdx.x, s = blockIdx.y * blockDim.y + threadIdx.y;
  if (j < features && s < samples) data[s * features + j] -= means[j];
}

__global__ void column_products(const float* data, float* covariance, int samples, int features) {
  int j = blockIdx.x * blockDim.x + threadIdx.x, i = blockIdx.y * blockDim.y + threadIdx.y;
  if (j >= features || i > j) return;
  float sum = 0;
  for (int s = 0; s < samples; s++) sum += data[s * features + i] * data[s * features + j];
  covariance[i * features + j] = covariance[j * features + i] = sum / (samples - 1);
}

int main(int argc, char** argv) {
  Size size(argc, argv);
  int samples = size(150, 600, 1200), features = size(60, 300, 600), across = ceil_div(features, 32);
  Rng rng(313);
  Buffer<float> data(rng.reals(samples * features, 0, 10)), means(features), covariance(features * features);
  column_means<<<ceil_div(features, 128), 128>>>(data, means, samples, features);
  centre<<<dim3(across, ceil_div(samples, 8)), dim3(32, 8)>>>(data, means, samples, features);
  column_products<<<dim3(across, ceil_div(features, 8)), dim3(32, 8)>>>(data, covariance, samples, features);
  print_reals("covariance", covariance.read());
  return 0;
}
