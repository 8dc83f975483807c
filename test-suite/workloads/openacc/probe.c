/* A wave whose host loop injects one sample and reads one sensor between kernels. */
#include "../workload.h"

int main(int argc, char **argv) {
  int n = pick(argc, argv, 1 << 23, 1 << 14), steps = 200;
  WARM_UP();
  double start = now();
  float *e = malloc(sizeof(float) * n), *h = malloc(sizeof(float) * n);
  float *trace = malloc(sizeof(float) * steps);
  for (int i = 0; i < n; i++) e[i] = noise(i), h[i] = noise(n + i);

  double begin = now();
  for (int step = 0; step < steps; step++) {
    e[n / 2] += sinf(0.1f * step);
#pragma acc parallel loop copy(e[:n], h[:n])
    for (int i = 0; i < n - 1; i++) h[i] += 0.5f * (e[i + 1] - e[i]);
#pragma acc parallel loop copy(e[:n], h[:n])
    for (int i = 1; i < n; i++) e[i] += 0.5f * (h[i] - h[i - 1]);
    trace[step] = e[n / 2 + 20];
  }
  double region = now() - begin, sum = checksum_f(e, n) + n * checksum_f(trace, steps);
  free(e);
  free(h);
  free(trace);
  return report(sum, region, now() - start);
}
