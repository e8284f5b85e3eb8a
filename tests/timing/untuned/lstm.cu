// An LSTM layer run over whole sequences: a block for each sequence, and a thread for each hidden unit's four gates.
#include "common.h"

constexpr int INPUTS = 32, HIDDEN = 96;

__device__ float sigmoid(float x) { return 1 / (1 + expf(-x)); }

__global__ void lstm_layer(const float* __restrict__ inputs, const float4* __restrict__ weights, const float4* __restrict__ bias,
                           float* outputs, int steps) {
  __shared__ float joined[INPUTS + HIDDEN];
  int unit = threadIdx.x;
  float cell = 0, hidden = 0;
  for (int step = 0; step < steps; step++) {
    int token = step * gridDim.x + blockIdx.x;
    if (unit < INPUTS) joined[unit] = inputs[token * INPUTS + unit];
    joined[INPUTS + unit] = hidden;
    __syncthreads();
    float4 gates = bias[unit];
#pragma unroll 8
    for (int i = 0; i < INPUTS + HIDDEN; i++) {
      float4 w = weights[i * HIDDEN + unit];
      gates.x += w.x * joined[i], gates.y += w.y * joined[i], gates.z += w.z * joined[i], gates.w += w.w * joined[i];
    }
    cell = sigmoid(gates.x) * cell + sigmoid(gates.y) * tanhf(gates.z);
    outputs[token * HIDDEN + unit] = hidden = sigmoid(gates.w) * tanhf(cell);
    __syncthreads();
  }
}

int main(int argc, char** argv) {
  Size size(argc, argv);
  int sequences = size(12, 200, 512), steps = size(4, 10, 20);
  Rng rng(315);
  Buffer<float> inputs(rng.reals(steps * sequences * INPUTS, -1, 1)), outputs(steps * sequences * HIDDEN);
  Buffer<float> weights(rng.reals((INPUTS + HIDDEN) * HIDDEN * 4, -0.2f, 0.2f)), bias(rng.reals(HIDDEN * 4, -0.5f, 0.5f));
  lstm_layer<<<sequences, HIDDEN>>>(inputs, (float4*)weights.ptr, (float4*)bias.ptr, outputs, steps);
  print_reals("outputs", outputs.read());
  return 0;
}
