// Orbits in double precision: Newton's method on Kepler's equation in a grid-stride loop, with division, roots and sines.
#include "common.h"

__global__ void solve_orbits(const double* mean_anomaly, const double* eccentricity, double* angle, double* speed, int n) {
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x) {
    double mean = mean_anomaly[i], e = eccentricity[i], anomaly = mean + 0.85 * e, sine, cosine;
    for (int iteration = 0; iteration < 20; iteration++) {
      sincos(anomaly, &sine, &cosine);
      double step = (anomaly - e * sine - mean) / (1 - e * cosine);
      anomaly -= step;
      if (fabs(step) < 1e-12) break;
    }
    angle[i] = atan2(sqrt(1 - e * e) * sine, cosine - e);
    speed[i] = sqrt(2 / (1 - e * cosine) - 1);
  }
}

int main(int argc, char** argv) {
  Size size(argc, argv);
  int n = size(6000, 500000, 3000000);
  Rng rng(118);
  Buffer<double> mean_anomaly(rng.reals<double>(n, 0.01f, 3.1f)), eccentricity(rng.reals<double>(n, 0, 0.9f)), angle(n), speed(n);
  solve_orbits<<<size(12, 600, 1200), 256>>>(mean_anomaly, eccentricity, angle, speed, n);
  print_reals("angle", angle.read());
  print_reals("speed", speed.read());
  return 0;
}
