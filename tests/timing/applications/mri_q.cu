// The Q matrix of non-Cartesian MRI reconstruction: each voxel sums a phasor for every sample in constant memory.
// nvcc: -O2 -std=c++17 -arch=sm_90 --use_fast_math
#include "common.h"

struct Sample {
  float kx, ky, kz, magnitude;
};
constexpr int MAX_SAMPLES = 1024;
__constant__ Sample samples[MAX_SAMPLES];

__global__ void compute_q(const float* x, const float* y, const float* z, float* real, float* imaginary, int count) {
  int voxel = blockIdx.x * blockDim.x + threadIdx.x;
  float px = x[voxel], py = y[voxel], pz = z[voxel], re = 0, im = 0;
  for (int k = 0; k < count; k++) {
    float phase = 6.2831853f * (samples[k].kx * px + samples[k].ky * py + samples[k].kz * pz);
    re += samples[k].magnitude * cosf(phase);
    im += samples[k].magnitude * sinf(phase);
  }
  real[voxel] = re, imaginary[voxel] = im;
}

int main(int argc, char** argv) {
  Size size(argc, argv);
  int voxels = size(2048, 32768, 65536), count = size(96, 512, MAX_SAMPLES);
  Rng rng(208);
  std::vector<Sample> trajectory(count);
  for (Sample& s : trajectory) s = {rng.uniform(-4, 4), rng.uniform(-4, 4), rng.uniform(-4, 4), rng.uniform(0, 1)};
  CHECK(cudaMemcpyToSymbol(samples, trajectory.data(), count * sizeof(Sample)));
  Buffer<float> x(rng.reals(voxels, -0.5f, 0.5f)), y(rng.reals(voxels, -0.5f, 0.5f)), z(rng.reals(voxels, -0.5f, 0.5f));
  Buffer<float> real(voxels), imaginary(voxels);
  compute_q<<<voxels / 256, 256>>>(x, y, z, real, imaginary, count);
  print_reals("real", real.read());
  print_reals("imaginary", imaginary.read());
  return 0;
}
