// A host pointer to an indirect function is called in a kernel.
// RUN: %build %cc -O2 -fopenmp-version=52 %s -o %t
// RUN: %run %t
#include "Inputs/check.h"

int where(void) { return 10 + omp_is_initial_device(); }
int other(void) { return 20; }
#pragma omp declare target enter(where, other) indirect

int main(int argc, char **argv) {
  int (*chosen)(void) = argc == 1 ? where : other, result = 0;
#pragma omp target map(result)
  result = chosen();
  EXPECT(result, 10);
  EXPECT(chosen(), 11);
}
