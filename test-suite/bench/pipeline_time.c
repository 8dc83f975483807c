// The time of the copies and kernels of `batches`, until the last result is on the host. The first
// round, which also faults the pages in and pins them, is left out.
#include "../workloads/workload.h"

enum { SIZE = 1 << 21, BATCHES = 64, ROUNDS = 4 };

int main(void) {
  const long count = (long)SIZE * BATCHES;
  float *in = malloc(sizeof(float) * count), *out = malloc(sizeof(float) * count);
  double seconds = 0;
  for (int round = 0; round < ROUNDS; round++) {
    for (long i = 0; i < count; i++)
      in[i] = noise(i + round);
    double start = now();
    for (long batch = 0; batch < BATCHES; batch++) {
      float *x = in + batch * SIZE, *y = out + batch * SIZE;
#pragma omp target teams distribute parallel for map(to : x[ : SIZE]) map(from : y[ : SIZE])
      for (int i = 0; i < SIZE; i++) {
        float value = x[i], sum = 0;
        for (int term = 0; term < 1000; term++)
          sum = sum * 0.5f * value + 1;
        y[i] = sum;
      }
    }
    seconds += round > 0 ? now() - start : 0;
  }
  printf("copies-and-kernels %f\n", seconds / (ROUNDS - 1));
  free(in);
  free(out);
}
