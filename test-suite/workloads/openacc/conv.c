/* An image filter: every thread reads the same small table of weights. */
#include "../workload.h"

static void filter(float *in, float *out, float *weight, int n, int width) {
#pragma acc parallel loop collapse(2) present(in[:n * n], out[:n * n], weight[:width * width])
  for (int y = 0; y <= n - width; y++)
    for (int x = 0; x <= n - width; x++) {
      float sum = 0;
      for (int j = 0; j < width; j++)
        for (int i = 0; i < width; i++) sum += weight[j * width + i] * in[(y + j) * n + x + i];
      out[y * n + x] = sum;
    }
}

int main(int argc, char **argv) {
  int n = pick(argc, argv, 8192, 64), width = pick(argc, argv, 9, 5), taps = width * width;
  WARM_UP();
  double start = now(), region;
  float *a = malloc(sizeof(float) * n * n), *b = calloc(n * n, sizeof(float));
  float *weight = malloc(sizeof(float) * taps);
  for (int i = 0; i < n * n; i++) a[i] = noise(i);
  for (int i = 0; i < taps; i++) weight[i] = 2 * noise(i) / taps;

#pragma acc data copyin(weight[:taps], b[:n * n]) copy(a[:n * n])
  {
    double begin = now();
    for (int round = 0; round < 25; round++) {
      filter(a, b, weight, n, width);
      filter(b, a, weight, n, width);
    }
#pragma acc update self(a[:1])
    region = now() - begin;
  }
  double sum = checksum_f(a, n * n);
  free(a);
  free(b);
  free(weight);
  return report(sum, region, now() - start);
}
