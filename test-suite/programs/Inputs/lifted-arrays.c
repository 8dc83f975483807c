// Arrays that the file with the loops never sees being made.
#include <stdlib.h>

double other_global[500];

double *other_heap(int n) { return calloc(n, sizeof(double)); }

double *other_static(void) {
  static double array[500];
  return array;
}

void with_other_stack(void (*use)(double *, int), int n) {
  double fixed[500] = {1, 2, 3}, sized[n];
  for (int i = 0; i < n; i++)
    sized[i] = i;
  use(fixed, 500);
  use(sized, n);
}
