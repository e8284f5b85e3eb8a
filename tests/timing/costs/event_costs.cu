// What two CUDA events show around launches, copies and memsets. A label is `WHAT SIZE xCOUNT HOW`.
//
// `stream` work is issued to an idle GPU, so the host's speed counts. `queued` work waits behind a long kernel
// until all of it is issued, so only the GPU's does. `graph` work is captured and launched as one graph.
#include <algorithm>
#include <functional>
#include <string>

#include "stopwatch.h"

using Work = std::function<void()>;
using std::to_string;

__global__ void nothing() {}

__global__ void spin(long long cycles) {
  long long start = clock64();
  while (clock64() - start < cycles) {
  }
}

struct Meter {
  Stopwatch watch;
  cudaStream_t stream;
  int readings = 0;
  Meter() { CHECK(cudaStreamCreate(&stream)); }

  // The median of seven, after one that warms up.
  void report(const std::string& label, Work timed, Work before = [] {}) {
    std::vector<float> times;
    for (int i = 0; i < 8; i++) {
      before();
      times.push_back(watch.microseconds(timed, stream));
    }
    std::sort(times.begin() + 1, times.end());
    fprintf(stderr, "%s: %.3f us\n", label.c_str(), times[4]);
    readings++;
  }
  static Work repeat(int count, Work step) {
    return [=] {
      for (int i = 0; i < count; i++) step();
    };
  }
  void in_stream(const std::string& what, int count, Work step) { report(what + " x" + to_string(count) + " stream", repeat(count, step)); }
  void queued(const std::string& what, int count, Work step) {
    report(what + " x" + to_string(count) + " queued", repeat(count, step), [&] { spin<<<1, 1, 0, stream>>>(100000 + 20000 * count); });
  }
  void in_graph(const std::string& what, int count, Work step) {
    cudaGraph_t graph;
    cudaGraphExec_t runnable;
    CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    repeat(count, step)();
    CHECK(cudaStreamEndCapture(stream, &graph));
    CHECK(cudaGraphInstantiate(&runnable, graph));
    report(what + " x" + to_string(count) + " graph", [&] { CHECK(cudaGraphLaunch(runnable, stream)); });
    CHECK(cudaGraphExecDestroy(runnable));
    CHECK(cudaGraphDestroy(graph));
  }
};

static void launches(Meter& meter) {
  meter.in_stream("events 0", 1, [] {});
  meter.queued("events 0", 1, [] {});
  for (int cycles : {0, 2000, 10000, 100000}) {
    std::string what = (cycles ? "spin " : "empty ") + to_string(cycles);
    Work launch = [&] { cycles ? spin<<<1, 32, 0, meter.stream>>>(cycles) : nothing<<<1, 32, 0, meter.stream>>>(); };
    for (int count : {1, 2, 10, 100, 500}) {
      if (cycles * count > 1000000) continue;
      meter.in_stream(what, count, launch);
      meter.queued(what, count, launch);
      meter.in_graph(what, count, launch);
    }
  }
  meter.in_stream("empty_then_synchronize 0", 100, [&] {
    nothing<<<1, 32, 0, meter.stream>>>();
    CHECK(cudaStreamSynchronize(meter.stream));
  });
}

static void transfers(Meter& meter) {
  constexpr size_t MOST = 256 << 20;
  Buffer<char> device(MOST), other(MOST);
  std::vector<char> pageable(MOST, 1);
  char* pinned;
  CHECK(cudaMallocHost(&pinned, MOST));
  const struct {
    std::string name;
    void *to, *from;
  } routes[] = {{"pinned_to_device", device, pinned},
                {"device_to_pinned", pinned, device},
                {"pageable_to_device", device, pageable.data()},
                {"device_to_pageable", pageable.data(), device},
                {"device_to_device", other, device}};
  auto alone_and_ten = [&](const std::string& what, size_t bytes, Work step) {
    meter.in_stream(what, 1, step);
    if (bytes <= MOST / 16) meter.in_stream(what, 10, step);
  };
  for (size_t bytes = 4; bytes <= MOST; bytes *= bytes < 1024 ? 16 : 4) {
    std::string size = " " + to_string(bytes);
    for (auto& r : routes) {
      alone_and_ten(r.name + size, bytes, [&] { CHECK(cudaMemcpyAsync(r.to, r.from, bytes, cudaMemcpyDefault, meter.stream)); });
      meter.in_stream("blocking_" + r.name + size, 1, [&] { CHECK(cudaMemcpy(r.to, r.from, bytes, cudaMemcpyDefault)); });
    }
    alone_and_ten("memset" + size, bytes, [&] { CHECK(cudaMemsetAsync(device, 1, bytes, meter.stream)); });
  }
  // Copies and kernels run on different engines, and handing over takes time.
  for (size_t bytes : {4, 1 << 20})
    meter.in_stream("upload_empty_download " + to_string(bytes), 10, [&] {
      CHECK(cudaMemcpyAsync(device, pinned, bytes, cudaMemcpyDefault, meter.stream));
      nothing<<<1, 32, 0, meter.stream>>>();
      CHECK(cudaMemcpyAsync(pinned, device, bytes, cudaMemcpyDefault, meter.stream));
    });
}

int main() {
  Meter meter;
  launches(meter);
  transfers(meter);
  printf("readings: %d\n", meter.readings);
  return 0;
}
