// Tables get the constant memory that the user's own constants leave, down to none.
// REQUIRES: gpu
// RUN: %build %cc -O2 %s -o %t.some -DOWN=60000
// RUN: %build %cc -O2 %s -o %t.none -DOWN=65536
// RUN: %run %report %t.some 2>&1 | FileCheck %s --check-prefix=SOME
// RUN: %run %report %t.none 2>&1 | FileCheck %s --check-prefix=NONE
// SOME: 1 1 1 0 0 main
// NONE: 1 1 0 0 0 main
// NONE: constant memory is full
#include "Inputs/check.h"

enum { N = 1 << 16 };

int main(int argc, char **argv) {
  int *out = malloc(N * sizeof(int)), *weights = calloc(4, sizeof(int)), taps = 3 + argc;
  weights[3] = 10;
#pragma omp target teams distribute parallel for map(to : weights[ : 4]) map(from : out[ : N])
  for (int i = 0; i < N; i++) {
    static const char own[OWN] = {1, 2, 3};
#pragma omp allocate(own) allocator(omp_const_mem_alloc)
    int sum = own[i % 3];
    for (int tap = 0; tap < taps; tap++)
      sum += weights[tap];
    out[i] = sum;
  }
  EXPECT(out[5], 13);
}
