// A kernel that faults within a graph is named by its line.
// REQUIRES: gpu
// RUN: %build %cc -O2 %s -o %t
// RUN: %run not %t 2>&1 | FileCheck %s
#include "Inputs/check.h"

int main(void) {
  enum { STEPS = AT_SIZE(1500, 20) };
  int cells[32] = {0};
#pragma omp target data map(cells)
  for (long step = 0; step < STEPS; step++) {
    long offset = step == STEPS - 9 ? 1L << 40 : 0;
    // CHECK: berth: error: {{.*}}kernel main:[[@LINE+1]]
#pragma omp target teams distribute parallel for
    for (int i = 0; i < 32; i++)
      cells[i + offset]++;
  }
  return cells[0] == 0;
}
