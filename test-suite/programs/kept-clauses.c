// A mapper reads current values, and neither it nor `use_device_ptr` brings back any other array.
// RUN: %build %cc -O2 %s -o %t
// RUN: %run %moves 810000 20000 %t
#include "Inputs/kernels.h"

struct Vector {
  int count, *values;
};
#pragma omp declare mapper(struct Vector vector) map(vector, vector.values[ : vector.count])

int main(void) {
  int *a = zeros(), small[8] = {0}, *exposed = small;
  struct Vector *vector = malloc(sizeof *vector);
  *vector = (struct Vector){0, zeros()};
  int *count = &vector->count;
  for (int step = 1; step <= 10; step++) {
    add(a, 1);
#pragma omp target map(from : count[ : 1])
    *count = N;
#pragma omp target map(vector[ : 1])
    vector->values[N - 1] += vector->count / N;
    EXPECT(vector->values[N - 1], step);
    small[0] = step;
#pragma omp target data map(exposed[ : 8]) use_device_ptr(exposed)
#pragma omp target is_device_ptr(exposed)
    exposed[1] += exposed[0];
  }
  EXPECT(a[0] + small[1], 10 + 55);
  free(a), free(vector->values), free(vector);
}
