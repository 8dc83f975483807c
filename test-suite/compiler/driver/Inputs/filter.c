#include <stdlib.h>

float weights[9], history[1 << 20];
static void smooth(const float *in, float *out, const float *other, int n) {
#pragma omp target teams distribute parallel for map(in[:n + 9], other[:n]) map(from : out[:n])
  for (int i = 0; i < n; i++) {
    float sum = other[i] + history[i];
    for (int k = 0; k < 9; k++) sum += weights[k] * in[i + k];
    out[i] = sum;
  }
}

float run(const float *other, int n) {
  float *in = calloc(n + 9, sizeof *in);
  float *out = malloc(4 << 20);
  smooth(in, out, other, n);
  return out[0];
}
