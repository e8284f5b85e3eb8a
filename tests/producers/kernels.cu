// The kernels that every producer writes in its own language. ../fixtures/runs_producer.cu
// launches them in blocks of 128 threads, and says what they must compute.
#define KERNEL extern "C" __global__ void

KERNEL scale_add(const float* x, float* y, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) y[i] = 2.0f * x[i] + y[i];
}

__device__ __noinline__ float warp_max(float value) {
  for (int distance = 16; distance > 0; distance /= 2)
    value = fmaxf(value, __shfl_xor_sync(~0u, value, distance));
  return value;
}

KERNEL softmax(const float* x, float* y, int n) {
  __shared__ float tops[4], total;
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  float value = i < n ? x[i] : -1e30f, top = warp_max(value);
  if (threadIdx.x % 32 == 0) tops[threadIdx.x / 32] = top;
  if (threadIdx.x == 0) total = 0;
  __syncthreads();
  float weight = expf(value - fmaxf(fmaxf(tops[0], tops[1]), fmaxf(tops[2], tops[3])));
  atomicAdd(&total, weight);
  __syncthreads();
  if (i < n) y[i] = weight / total;
}

KERNEL histogram(const float* x, float* y, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) atomicAdd(&y[(int)x[i] % 7], 1.0f);
}

KERNEL collatz(const float* x, float* y, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x, steps = 0;
  if (i >= n) return;
  for (long long value = (long long)x[i] * 1000003 + 1; value != 1; steps++)
    value = value % 2 ? 3 * value + 1 : value / 2;
  y[i] = steps;
}

KERNEL matmul(const float* x, float* y, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  float sum = 0;
#pragma unroll 4
  for (int k = 0; k < 64; k++) sum += x[i / 64 * 64 + k] * x[k * 64 + i % 64];
  y[i] = sum;
}
