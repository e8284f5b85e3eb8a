// Atomics, ordered loads and ordered stores of 128 bits, which no thread may see half done.
#include <cstdio>

struct alignas(16) Pair {
  unsigned long long low, high;
};

__device__ Pair counter, swapped, beacon = {0, ~0ull};
__device__ unsigned long long taken, torn;

__device__ void count_up(Pair* cell) {
  Pair seen = {}, old;
  do {
    old = seen;
    seen = atomicCAS(cell, old, Pair{old.low + 1, old.high + 3});
  } while (seen.low != old.low || seen.high != old.high);
}

__global__ void update() {
  __shared__ Pair own;
  if (threadIdx.x == 0) own = {};
  __syncthreads();
  count_up(&own);
  count_up(&counter);
  __syncthreads();
  Pair old = atomicExch(&swapped, own);
  atomicAdd(&taken, old.low + old.high);
}

__global__ void signal_and_watch() {
  for (unsigned long long n = 0; n < 2000; n++) {
    unsigned long long low = n * gridDim.x + blockIdx.x, high = ~low;
    asm volatile("{ .reg .b128 q; mov.b128 q, {%1, %2}; st.relaxed.gpu.b128 [%0], q; }"
                 :: "l"(&beacon), "l"(low), "l"(high) : "memory");
    asm volatile("{ .reg .b128 q; ld.relaxed.gpu.b128 q, [%2]; mov.b128 {%0, %1}, q; }"
                 : "=l"(low), "=l"(high) : "l"(&beacon) : "memory");
    if (low != ~high) atomicAdd(&torn, 1);
  }
}

template <class T>
T read(const T& symbol) {
  T value{};
  cudaMemcpyFromSymbol(&value, symbol, sizeof value);
  return value;
}

int main() {
  update<<<6, 70>>>();
  signal_and_watch<<<16, 32>>>();
  printf("%s\n", cudaGetErrorName(cudaDeviceSynchronize()));
  printf("counter %llu %llu\n", read(counter).low, read(counter).high);
  printf("swapped %llu %llu taken %llu\n", read(swapped).low, read(swapped).high, read(taken));
  printf("torn %llu\n", read(torn));
  return 0;
}
