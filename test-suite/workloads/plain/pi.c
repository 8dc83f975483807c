/* Monte Carlo pi in CPU-only OpenMP. Each sample's random numbers come from its own number. */
#include "../workload.h"

static double uniform(unsigned long long x) {
  x = (x + 1) * 0x9e3779b97f4a7c15;
  x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9;
  x = (x ^ x >> 27) * 0x94d049bb133111eb;
  return (double)((x ^ x >> 31) >> 11) * 0x1p-53;
}

int main(int argc, char **argv) {
  long samples = 1000L * pick(argc, argv, 8000000, 200), inside = 0;
  double begin = now();
#pragma omp parallel for reduction(+ : inside)
  for (long i = 0; i < samples; i++) {
    double x = uniform(2 * i), y = uniform(2 * i + 1);
    if (x * x + y * y <= 1) inside++;
  }
  double region = now() - begin;
  return report(4.0 * inside / samples, region, region);
}
