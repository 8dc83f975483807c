/* A triad and a dot product on resident arrays: bound by the device's memory bandwidth. */
#include "../workload.h"

int main(int argc, char **argv) {
  int n = pick(argc, argv, 1 << 26, 1 << 14);
  WARM_UP();
  double start = now(), region, sum = 0;
  size_t bytes = sizeof(double) * n;
  double *a = malloc(bytes), *b = malloc(bytes), *c = malloc(bytes);
  for (int i = 0; i < n; i++) b[i] = noise(i), c[i] = noise(n + i);

#pragma acc data create(a[:n]) copyin(b[:n], c[:n])
  {
    double begin = now();
    for (int round = 0; round < 50; round++) {
#pragma acc parallel loop present(a[:n], b[:n], c[:n])
      for (int i = 0; i < n; i++) a[i] = b[i] + round * c[i];
#pragma acc parallel loop reduction(+ : sum) present(a[:n], b[:n])
      for (int i = 0; i < n; i++) sum += a[i] * b[i];
    }
    region = now() - begin;
  }
  free(a);
  free(b);
  free(c);
  return report(sum, region, now() - start);
}
