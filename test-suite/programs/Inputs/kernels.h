/* Kernels for the tests of coherence. Each array has N ints. */
#include "check.h"

#ifndef N
#define N 100000
#endif

static inline void add(int *a, int amount) {
#pragma omp target teams distribute parallel for map(a[ : N])
  for (int i = 0; i < N; i++)
    a[i] += amount;
}

static inline void number(int *a) {
#pragma omp target teams distribute parallel for map(a[ : N])
  for (int i = 0; i < N; i++)
    a[i] = i;
}

static inline long total(const int *a) {
  long sum = 0;
#pragma omp target teams distribute parallel for map(a[ : N]) reduction(+ : sum)
  for (int i = 0; i < N; i++)
    sum += a[i];
  return sum;
}

static inline int *zeros(void) { return (int *)calloc(N, sizeof(int)); }
