/* Very many tiny kernels on resident data: the launches are all the work. */
#include "../workload.h"

int main(int argc, char **argv) {
  int n = 4096, steps = pick(argc, argv, 20000, 50);
  WARM_UP();
  double start = now(), region;
  float *x = malloc(sizeof(float) * n), *v = calloc(n, sizeof(float));
  for (int i = 0; i < n; i++) x[i] = noise(i);

#pragma acc data copy(x[:n]) copyin(v[:n])
  {
    double begin = now();
    for (int step = 0; step < steps; step++) {
#pragma acc parallel loop present(x[:n], v[:n])
      for (int i = 1; i < n - 1; i++) v[i] += 0.1f * (x[i - 1] - 2 * x[i] + x[i + 1]) - 0.01f * v[i];
#pragma acc parallel loop present(x[:n], v[:n])
      for (int i = 0; i < n; i++) x[i] += 0.1f * v[i];
    }
#pragma acc update self(x[:1])
    region = now() - begin;
  }
  double sum = checksum_f(x, n);
  free(x);
  free(v);
  return report(sum, region, now() - start);
}
