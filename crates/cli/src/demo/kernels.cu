// The kernels of `warplift demo`. After a change, remake the PTX that is embedded:
//   nvcc -arch=compute_90 -ptx kernels.cu

constexpr int TILE = 16;

// y = a x + y
extern "C" __global__ void saxpy(int n, float a, const float* x, float* y) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) y[i] = a * x[i] + y[i];
}

// c = a b, for square matrices whose side is a multiple of TILE.
extern "C" __global__ void matmul(int n, const float* a, const float* b, float* c) {
  __shared__ float left[TILE][TILE], right[TILE][TILE];
  int x = threadIdx.x, y = threadIdx.y;
  int row = blockIdx.y * TILE + y, column = blockIdx.x * TILE + x;
  float sum = 0;
#pragma unroll 1
  for (int start = 0; start < n; start += TILE) {
    left[y][x] = a[row * n + start + x];
    right[y][x] = b[(start + y) * n + column];
    __syncthreads();
    for (int k = 0; k < TILE; k++) sum += left[y][k] * right[k][x];
    __syncthreads();
  }
  c[row * n + column] = sum;
}

// Adds the values to *total, with one atomic for each warp.
extern "C" __global__ void sum(int n, const unsigned* values, unsigned* total) {
  unsigned mine = 0;
#pragma unroll 1
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x)
    mine += values[i];
  for (int distance = 16; distance > 0; distance /= 2)
    mine += __shfl_down_sync(0xffffffff, mine, distance);
  if (threadIdx.x % 32 == 0) atomicAdd(total, mine);
}

// Counts the steps that each point takes to escape. Every rounding is explicit, so that a CPU can
// repeat it bit for bit.
extern "C" __global__ void mandelbrot(float left, float top, float step, int limit, int* counts) {
  int column = blockIdx.x * blockDim.x + threadIdx.x, row = blockIdx.y * blockDim.y + threadIdx.y;
  float cx = fmaf(column, step, left), cy = fmaf(row, step, top), x = 0, y = 0;
  int count = 0;
  for (; count < limit && fmaf(x, x, __fmul_rn(y, y)) <= 4; count++) {
    float next = fmaf(x, x, fmaf(-y, y, cx));
    y = fmaf(__fadd_rn(x, x), y, cy);
    x = next;
  }
  counts[row * gridDim.x * blockDim.x + column] = count;
}
