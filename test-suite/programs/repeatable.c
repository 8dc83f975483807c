// Reductions give the same bits on every launch and every run, and an empty loop ends at once.
// RUN: %build %cc -O2 %s -o %t
// RUN: %run %t > %t.first
// RUN: %run %t | diff %t.first -
// RUN: %run FileCheck %s < %t.first
// REQUIRES: gpu
// CHECK: 0x1p-20 0x1p+0
#include "Inputs/check.h"
#include <string.h>

enum { ROWS = 1024, COLUMNS = 1024, N = ROWS * COLUMNS };

typedef struct {
  float flat, nested, least, most;
} Sums;

static Sums reduce(const float *a, int rows, int columns) {
  float flat = 0, nested = 0, least = 9, most = -9;
#pragma omp target teams distribute parallel for reduction(+ : flat) reduction(min : least) reduction(max : most)
  for (int i = 0; i < rows * columns; i++) {
    flat += a[i];
    least = a[i] < least ? a[i] : least;
    most = a[i] > most ? a[i] : most;
  }
#pragma omp target teams distribute parallel for reduction(+ : nested)
  for (int i = 0; i < rows; i++)
    for (int j = 0; j < columns; j++)
      nested += a[i * columns + j];
  return (Sums){flat, nested, least, most};
}

// Clang gives the runtime a negative trip count for these.
static void empty(float *a, long n) {
#pragma omp target teams distribute parallel for
  for (long i = 1; i < n - 1; i++)
    a[i] = 0;
#pragma omp target teams distribute parallel for collapse(2)
  for (int i = 1; i < n - 1; i++)
    for (int j = 0; j < 5; j++)
      a[i + j] = 0;
}

int main(int argc, char **argv) {
  float *a = malloc(sizeof(float) * N);
  for (int i = 0; i < N; i++)
    a[i] = 1.0f / (i + 1);
#pragma omp target data map(to : a[ : N])
  {
    Sums first = reduce(a, ROWS, COLUMNS);
    for (int round = 0; round < AT_SIZE(50, 1); round++) {
      empty(a, argc - 1);
      Sums again = reduce(a, ROWS, COLUMNS);
      EXPECT(memcmp(&first, &again, sizeof first), 0);
    }
    EXPECT(1000 * first.flat, 14440);
    EXPECT(1000 * first.nested, 14440);
    printf("%a %a %a %a\n", first.flat, first.nested, first.least, first.most);
  }
}
