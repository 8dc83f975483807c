// RUN: %build %cc -O2 %s -o %t --berth-place=texture
// RUN: %run %report %t 2>&1 | FileCheck %s --check-prefix=%kind
// RUN: %run %report BERTH_DISABLE=texture %t 2>&1 | FileCheck %s --check-prefix=CPU
// RUN: %build %cc -O3 %workloads/openmp/conv.c -o %t.conv --berth-place=texture
// RUN: %build clang -O2 %workloads/openmp/conv.c -o %t.serial
// RUN: %run %python %S/Inputs/same_checksum.py %t.serial %t.conv
// CPU: 2 0 0 0 0 main
// GPU: 2 2 0 2 0 main
#include "Inputs/check.h"

enum { N = 5000, FIRST = 77 };

int main(void) {
  static signed char bytes[N];
  static short shorts[N];
  static int ints[N];
  static float floats[N];
  static double doubles[N], out[N];
  for (int round = 0; round < 2; round++) {
    for (int i = 0; i < N; i++)
      bytes[i] = -i, shorts[i] = -3 * i, ints[i] = -99 * i + round, floats[i] = i, doubles[i] = 7;
#pragma omp target teams distribute parallel for map(to : bytes[FIRST : N - FIRST], shorts[FIRST : N - FIRST], ints[FIRST : N - FIRST], floats, doubles)
    for (int i = FIRST; i < N; i++)
      out[i] = bytes[i] + shorts[i] + ints[i] + floats[N - 1 - i] + doubles[i];
    for (int i = FIRST; i < N; i++)
      EXPECT(out[i], bytes[i] + shorts[i] + ints[i] + floats[N - 1 - i] + 7);
  }
}
