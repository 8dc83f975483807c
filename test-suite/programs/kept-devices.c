// Two devices keep their data at the same time, and each sees what the other wrote.
// REQUIRES: cpu
// RUN: %build %cc -O2 %s -o %t
// RUN: %run %moves 1200000 402000 env BERTH_CPU_DEVICES=2 %t
#include "Inputs/kernels.h"

static void add_on(int device, int *a) {
#pragma omp target teams distribute parallel for map(a[ : N]) device(device)
  for (int i = 0; i < N; i++)
    a[i]++;
}

int main(void) {
  int *first = zeros(), *second = zeros();
  for (int step = 0; step < 10; step++)
    add_on(0, first), add_on(1, second);
  add_on(1, first);
  EXPECT(first[N - 1], 11);
  EXPECT(second[0], 10);
  free(first), free(second);
}
