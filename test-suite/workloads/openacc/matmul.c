/* The textbook product: it accumulates through a pointer that might alias its inputs. */
#include "../workload.h"

static void multiply(float *a, float *b, float *c, int n) {
#pragma acc parallel loop collapse(2) present(a[:n * n], b[:n * n], c[:n * n])
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++)
      for (int k = 0; k < n; k++) c[i * n + j] += a[i * n + k] * b[k * n + j];
}

int main(int argc, char **argv) {
  int n = pick(argc, argv, 4096, 72);
  WARM_UP();
  double start = now(), region;
  size_t bytes = sizeof(float) * n * n;
  float *a = malloc(bytes), *b = malloc(bytes), *c = calloc(1, bytes);
  for (int i = 0; i < n * n; i++) a[i] = noise(i), b[i] = noise(n * n + i);

#pragma acc data copyin(a[:n * n], b[:n * n]) copy(c[:n * n])
  {
    double begin = now();
    for (int round = 0; round < 4; round++) multiply(a, b, c, n);
#pragma acc update self(c[:1])
    region = now() - begin;
  }
  double sum = checksum_f(c, n * n);
  free(a);
  free(b);
  free(c);
  return report(sum, region, now() - start);
}
