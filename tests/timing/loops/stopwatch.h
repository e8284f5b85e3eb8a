// Timing with CUDA events. A reading is one line of stderr, `LABEL: TIME us`.
#pragma once
#include "common.h"

struct Stopwatch {
  cudaEvent_t start, stop;
  Stopwatch() {
    CHECK(cudaEventCreate(&start));
    CHECK(cudaEventCreate(&stop));
  }
  template <class Work>
  float microseconds(Work work, cudaStream_t stream = 0) {
    CHECK(cudaEventRecord(start, stream));
    work();
    CHECK(cudaEventRecord(stop, stream));
    CHECK(cudaEventSynchronize(stop));
    CHECK(cudaGetLastError());
    float milliseconds;
    CHECK(cudaEventElapsedTime(&milliseconds, start, stop));
    return 1000 * milliseconds;
  }
};

// The usual benchmark: warm up, wait, then time a loop and divide.
template <class Step>
static void time_loop(int warm_ups, int iterations, Step step) {
  Stopwatch watch;
  for (int i = 0; i < warm_ups; i++) step();
  CHECK(cudaDeviceSynchronize());
  float total = watch.microseconds([&] {
    for (int i = 0; i < iterations; i++) step();
  });
  fprintf(stderr, "iteration: %.3f us\n", total / iterations);
}
