// What a tiny kernel costs in a long run, with the same arguments and with one that changes.
#include "../workloads/workload.h"

enum { N = 4096, STEPS = 10000 };

static double microseconds(float *cells, int changes) {
  double start = now();
  for (int step = 0; step < STEPS; step++) {
    float time = changes ? step : 1;
#pragma omp target teams distribute parallel for
    for (int i = 0; i < N; i++)
      cells[i] += time;
#pragma omp target teams distribute parallel for
    for (int i = 0; i < N / 2; i++)
      cells[i] -= cells[i + N / 2] + time;
  }
  return 1e6 * (now() - start) / (2 * STEPS);
}

int main(void) {
  float *cells = calloc(N, sizeof *cells);
#pragma omp target data map(to : cells[ : N])
  {
    microseconds(cells, 0);
    double same = microseconds(cells, 0), changing = microseconds(cells, 1);
    printf("same %.2f\nchanging %.2f\n", same, changing);
  }
}
