// A program's own `max`, `min` and `norm` are not CUDA's, and `simd` brings no warning.
// RUN: %build %cc -O2 -Werror %s -lm -o %t
// RUN: %run %t
#define max(a, b) ((a) > (b) ? (a) : (b))
#include "../Inputs/check.h"
#include <math.h>

static double min(double a, double b) { return a < b ? a : b; }
static double norm(int count, const double *values) { return values[0] + values[count - 1]; }

int main(int count, char **words) {
  double cells[9] = {0};
  const int n = count + 2;
#pragma omp target teams distribute parallel for simd collapse(2)
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++)
      cells[i * n + j] = max(i, sqrt(j * j)) + min(1.5, 2);
#pragma omp target
  cells[1] = norm(9, cells);
  EXPECT(cells[1], 5);
}
