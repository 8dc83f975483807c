// A fault in a fused kernel is named by the lines of its parts.
// REQUIRES: gpu
// RUN: %build %cc -O2 %s -o %t
// RUN: %run not %t 2>&1 | FileCheck %s
#include "Inputs/check.h"

int main(void) {
  enum { STEPS = AT_SIZE(1500, 4), N = 64 };
  long cells[N] = {0}, table[N] = {0};
#pragma omp target data map(cells, table)
  for (long step = 0; step < STEPS; step++) {
    long offset = step == STEPS - 1 ? 1L << 40 : 0;
    // CHECK: berth: error: {{.*}}kernel main:[[@LINE+1]] or main:[[@LINE+4]]
#pragma omp target teams distribute parallel for
    for (int i = 0; i < N; i++)
      cells[i] += table[cells[i] % N + offset];
#pragma omp target teams distribute parallel for
    for (int i = 0; i < N; i++)
      cells[i]++;
  }
  return cells[0] == 0;
}
