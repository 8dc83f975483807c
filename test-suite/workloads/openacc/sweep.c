/* A stencil with its loops in column order: neighbouring threads are a whole row apart. */
#include "../workload.h"

static void smooth(float *in, float *out, int n) {
#pragma acc parallel loop collapse(2) present(in[:n * n], out[:n * n])
  for (int x = 1; x < n - 1; x++)
    for (int y = 1; y < n - 1; y++) {
      int at = y * n + x;
      out[at] = 0.2f * (in[at] + in[at - 1] + in[at + 1] + in[at - n] + in[at + n]);
    }
}

int main(int argc, char **argv) {
  int n = pick(argc, argv, 8192, 70);
  WARM_UP();
  double start = now(), region;
  float *a = malloc(sizeof(float) * n * n), *b = malloc(sizeof(float) * n * n);
  for (int i = 0; i < n * n; i++) a[i] = b[i] = noise(i);

#pragma acc data copy(a[:n * n]) copyin(b[:n * n])
  {
    double begin = now();
    for (int round = 0; round < 50; round++) {
      smooth(a, b, n);
      smooth(b, a, n);
    }
#pragma acc update self(a[:1])
    region = now() - begin;
  }
  double sum = checksum_f(a, n * n);
  free(a);
  free(b);
  return report(sum, region, now() - start);
}
