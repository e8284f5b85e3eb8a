// American puts priced on a binomial tree in double precision: a block per option walks back from expiry.
#include "common.h"

constexpr int STEPS = 255;

__global__ void price_puts(const double* spot, const double* strike, const double* years, double* price, double rate, double volatility) {
  __shared__ double value[2][STEPS + 1];
  int option = blockIdx.x, node = threadIdx.x;
  double dt = years[option] / STEPS, jump = volatility * sqrt(dt), up = exp(jump), down = 1 / up, growth = exp(rate * dt);
  double chance = (growth - down) / (up - down), if_up = chance / growth, if_down = (1 - chance) / growth;
  double stock = spot[option] * exp(jump * (2 * node - STEPS)), exercise = strike[option];
  value[STEPS % 2][node] = fmax(exercise - stock, 0.0);
  for (int step = STEPS - 1; step >= 0; step--) {
    __syncthreads();
    if (node > step) continue;
    const double* later = value[(step + 1) % 2];
    stock *= up;
    value[step % 2][node] = fmax(if_up * later[node + 1] + if_down * later[node], exercise - stock);
  }
  if (node == 0) price[option] = value[0][0];
}

int main(int argc, char** argv) {
  Size size(argc, argv);
  int options = size(6, 240, 960);
  Rng rng(215);
  Buffer<double> spot(rng.reals<double>(options, 20, 40)), strike(rng.reals<double>(options, 25, 45));
  Buffer<double> years(rng.reals<double>(options, 0.25f, 3)), price(options);
  price_puts<<<options, STEPS + 1>>>(spot, strike, years, price, 0.04, 0.3);
  print_reals("price", price.read());
  return 0;
}
