// <cmath> takes integers in a kernel, and <random> gives the host's numbers.
// RUN: %build %cxx -O2 %s -o %t && %cxx -O0 %s -o %t.debug
// RUN: %run %t && %t.debug
#include "../Inputs/check.h"
#include <cmath>
#include <random>

template <class Engine> static double draw(int seed) {
  Engine engine(seed);
  engine.discard(5);
  std::uniform_real_distribution<double> unit;
  std::uniform_real_distribution<float> narrow;
  std::normal_distribution<double> normal;
  const double first = unit(engine), second = narrow(engine), third = normal(engine);
  return first + second + third + std::uniform_int_distribution<int>(1, 6)(engine);
}

static double compute(int k) {
  return std::exp(-k) + std::log(k) + std::pow(2, k) + std::sin(k) + std::atan2(k, 2) +
         std::cbrt(k) + std::tanh(k) + draw<std::minstd_rand>(k) + draw<std::mt19937>(k);
}

int main() {
  double results[4];
#pragma omp target teams distribute parallel for map(from : results)
  for (int k = 0; k < 4; k++)
    results[k] = compute(k + 1);
  for (int k = 0; k < 4; k++)
    EXPECT(std::fabs(results[k] - compute(k + 1)) < 1e-12, true);
}
