// A template's kernel links where two files give it different variants.
// RUN: %build %cxx -O2 -c %s -o %t.fast.o && %cxx -O0 -DOTHER -c %s -o %t.plain.o
// RUN: %build %cxx %t.fast.o %t.plain.o -o %t && %cxx %t.plain.o %t.fast.o -o %t.reversed
// RUN: %run %t && %t.reversed
#include "Inputs/check.h"

template <class T> void scale(T *values, T by, int count) {
#pragma omp target teams distribute parallel for map(values[ : count])
  for (int i = 0; i < count; i++)
    values[i] *= by;
}

#ifdef OTHER
void triple(int *values) { scale(values, 3, 4); }
#else
void triple(int *values);

int main() {
  int values[4] = {1, 2, 3, 4};
  scale(values, 2, 4);
  triple(values);
  EXPECT(values[3], 24);
}
#endif
