// With the runtime linked in, a program needs no file of Berth's, and still keeps and pins its data.
// RUN: %build %cc -O2 --berth-static-runtime %s -o %t && %cc -O2 %s -o %t.shared
// RUN: %build readelf --dynamic %t | FileCheck %s --check-prefix=NEEDS --implicit-check-not=libberth
// RUN: %run %report %t 2>%t.report && %report %t.shared 2>&1 | diff - %t.report
// RUN: %run %moves 4194304 4096 %t
// NEEDS: libomp
//
// A library that Berth has built shares it.
// RUN: %build %cc -O2 -DLIBRARY -fPIC -shared %s -o %t.so -Wl,-soname,%basename_t.tmp.so
// RUN: %build %cc -O2 -DCALLER --berth-static-runtime %s %t.so -Wl,-rpath,'$ORIGIN' -o %t.caller
// RUN: %run %report %t.caller 2>&1 | FileCheck %s --check-prefix=ONE
// ONE: Berth report
// ONE: launches 11
// ONE-NOT: Berth report
//
// RUN: %build not %cc --berth-static-runtime -fPIC -shared %s -o %t.no 2>&1 | grep 'a shared library cannot hold'
#include "Inputs/check.h"
#include <stdlib.h>

enum { N = 1 << 20 };
void add_one(int *values);

#ifdef LIBRARY
void add_one(int *values) {
#pragma omp target map(present, alloc : values[ : N])
  values[0]++;
}
#else
int main(void) {
  int *values = calloc(N, sizeof(int));
  for (int step = 1; step <= 10; step++) {
#pragma omp target teams distribute parallel for map(values[ : N])
    for (int i = 0; i < N; i++)
      values[i] += i + 1;
    EXPECT(values[0], step);
  }
#ifdef CALLER
#pragma omp target data map(values[ : N])
  add_one(values);
  EXPECT(values[0], 11);
#endif
  free(values);
}
#endif
