// A variable with a predefined allocator is as private as any other.
// RUN: %build %cc -O2 %s -o %t
// RUN: %build %cc -O0 -g %s -o %t.debug
// RUN: %run %t && %t.debug
#include "Inputs/check.h"

enum { N = 5000 };

int main(int argc, char **argv) {
  int given = 22 + argc, sum = 0;
#pragma omp target allocate(omp_const_mem_alloc : given) firstprivate(given) map(sum)              \
    uses_allocators(omp_const_mem_alloc)
  sum = given;
  EXPECT(sum, 23);

#pragma omp target teams distribute parallel for reduction(+ : sum)                                \
    uses_allocators(omp_large_cap_mem_alloc)
  for (int i = 0; i < N; i++) {
    volatile int own[4];
#pragma omp allocate(own) allocator(omp_large_cap_mem_alloc)
    own[argc] = i;
    sum += own[1] + 1;
  }
  EXPECT(sum, 23 + N * (N + 1) / 2);
}
