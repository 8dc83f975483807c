// The report counts each kernel's threads and its sectors of global memory exactly.
// RUN: %build %cc -O2 --berth-variants=all %s -o %t
// RUN: %run %report BERTH_DISABLE=spread %t 2>&1 | FileCheck %s --check-prefixes=CHECK,FAST
// RUN: %run %report BERTH_DISABLE=spread,coalesce,stage BERTH_SIM_SEED=5 %t 2>&1 | FileCheck %s --check-prefixes=CHECK,SLOW
// RUN: %run env BERTH_REPORT=%t.json %t && FileCheck %s --check-prefix=JSON < %t.json
// CHECK: threads sectors kernel
// JSON: "sectors": {{[0-9]+}}
// JSON: "threads": {{[0-9]+}}
#include "../Inputs/check.h"

enum { SIDE = 128, N = SIDE * SIDE };

// A sector holds 8 floats, so each array takes N / 8. Without `coalesce` each access takes one.
// FAST: 16384 4096 columns:
// SLOW: 16384 32768 columns:
static void columns(const float *a, float *b, int side) {
#pragma omp target teams distribute parallel for collapse(2) map(to : a[ : N]) map(b[ : N])
  for (int i = 0; i < side; i++)
    for (int j = 0; j < side; j++)
      b[j * side + i] = a[j * side + i];
}

// Each warp reads `a` 4 times, in 4 sectors. Then 8 of its threads, 4 floats apart, write 4 sectors.
// CHECK: 4096 4096 diverging:
static void diverging(const float *a, float *b, int rounds) {
#pragma omp target teams distribute parallel for map(to : a[ : N]) map(b[ : N])
  for (int i = 0; i < N / 4; i++)
#pragma nounroll
    for (int round = 0; round < rounds; round++) {
      float value = a[round * N / 4 + i];
      if (i % 4 == round + (value < 0))
        b[round * N / 4 + i] = value;
    }
}

// Staged, a warp reads its rows along them. Otherwise each read takes a sector.
// FAST: 128 2064 rows:
// SLOW: 128 16400 rows:
static void rows(const float *a, float *b, int side) {
#pragma omp target teams distribute parallel for map(to : a[ : N]) map(b[ : N])
  for (int i = 0; i < side; i++) {
    float sum = 0;
    for (int j = 0; j < side; j++)
      sum += a[i * side + j];
    b[i] = sum;
  }
}

int main(int argc, char **argv) {
  float *a = malloc(N * sizeof *a), *b = calloc(N, sizeof *b);
  for (int i = 0; i < N; i++)
    a[i] = 1;
  columns(a, b, SIDE * argc);
  diverging(a, b, 4 * argc);
  rows(a, b, SIDE * argc);
  EXPECT(b[7] + b[N - 1], SIDE + 1);
}
