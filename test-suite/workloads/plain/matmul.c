/* A matrix product in CPU-only OpenMP. */
#include "../workload.h"

static void multiply(const double *a, const double *b, double *c, int n) {
#pragma omp parallel for
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++) {
      double sum = 0;
      for (int k = 0; k < n; k++) sum += a[i * n + k] * b[k * n + j];
      c[i * n + j] = sum;
    }
}

int main(int argc, char **argv) {
  int n = pick(argc, argv, 3000, 100);
  double start = now();
  double *a = malloc(sizeof *a * n * n), *b = malloc(sizeof *b * n * n), *c = malloc(sizeof *c * n * n);
  for (int i = 0; i < n * n; i++) a[i] = noise(i), b[i] = noise(~i);

  double begin = now();
  multiply(a, b, c, n);
  double region = now() - begin, sum = checksum_d(c, n * n);
  free(a), free(b), free(c);
  return report(sum, region, now() - start);
}
