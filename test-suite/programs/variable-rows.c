// A pointer to arrays of variable length keeps its value in each kind of region.
// RUN: %build %cc -O2 %s -o %t
// RUN: %build %cc -O0 -g %s -o %t.debug
// RUN: %run %t && %t.debug
#include "Inputs/check.h"

static void fill(int n, int a[n][n], int b[n][n]) {
#pragma omp target data map(a[ : n], b[ : n])
  {
#pragma omp target
    a[n - 1][0] = b[0][n - 1] = 7;
#pragma omp target teams distribute
    for (int i = 0; i < n; i++) {
      a[i][1] = i;
#pragma omp parallel for
      for (int j = 0; j < n - 1; j++)
        b[i][j] = a[i][1] + j;
    }
  }
}

int main(void) {
  int a[5][5] = {0}, b[5][5] = {0};
  fill(5, a, b);
  EXPECT(a[4][0] + b[0][4] + b[4][3], 21);
}
