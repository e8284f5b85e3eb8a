// Tomographic back-projection: every pixel sums a filtered texture lookup per view, with the views' angles in constant memory.
#include "common.h"

constexpr int VIEWS = 90;
__constant__ float2 bearing[VIEWS];

__global__ void back_project(cudaTextureObject_t sinogram, float* image, int side, float centre) {
  int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  float u = x - 0.5f * side, v = y - 0.5f * side, sum = 0;
  for (int view = 0; view < VIEWS; view++) sum += tex2D<float>(sinogram, centre + u * bearing[view].x + v * bearing[view].y, view + 0.5f);
  image[y * side + x] = sum / VIEWS;
}

int main(int argc, char** argv) {
  Size size(argc, argv);
  int side = size(64, 512, 1024), detectors = side * 3 / 2;
  std::vector<float2> bearings;
  for (int view = 0; view < VIEWS; view++) bearings.push_back({(float)cos(M_PI * view / VIEWS), (float)sin(M_PI * view / VIEWS)});
  CHECK(cudaMemcpyToSymbol(bearing, bearings.data(), sizeof bearing));

  cudaResourceDesc resource = {cudaResourceTypeArray};
  cudaChannelFormatDesc format = cudaCreateChannelDesc<float>();
  CHECK(cudaMallocArray(&resource.res.array.array, &format, detectors, VIEWS));
  size_t pitch = detectors * sizeof(float);
  std::vector<float> readings = Rng(120).reals(detectors * VIEWS, 0, 1);
  CHECK(cudaMemcpy2DToArray(resource.res.array.array, 0, 0, readings.data(), pitch, pitch, VIEWS, cudaMemcpyHostToDevice));
  cudaTextureDesc sampling = {{cudaAddressModeClamp, cudaAddressModeClamp}, cudaFilterModeLinear};
  cudaTextureObject_t sinogram;
  CHECK(cudaCreateTextureObject(&sinogram, &resource, &sampling, nullptr));

  Buffer<float> image(side * side);
  back_project<<<dim3(side / 16, side / 16), dim3(16, 16)>>>(sinogram, image, side, 0.5f * detectors);
  print_reals("image", image.read());
  return 0;
}
