/* Independent slices with exact data clauses: copies and kernels could overlap. */
#include "../workload.h"

int main(int argc, char **argv) {
  int size = pick(argc, argv, 1 << 21, 1 << 9), batches = 64;
  long n = (long)size * batches;
  WARM_UP();
  double start = now();
  float *in = malloc(sizeof(float) * n), *out = calloc(n, sizeof(float));
  for (long i = 0; i < n; i++) in[i] = noise(i);

  double begin = now();
  for (int b = 0; b < batches; b++) {
    float *x = in + (long)b * size, *y = out + (long)b * size;
#pragma acc parallel loop copyin(x[:size]) copyout(y[:size])
    for (int i = 0; i < size; i++) {
      float v = x[i], sum = 0;
      for (int k = 0; k < 1000; k++) sum = sum * 0.5f * v + 1;
      y[i] = sum;
    }
  }
  double region = now() - begin, sum = checksum_f(out, n);
  free(in);
  free(out);
  return report(sum, region, now() - start);
}
