// A kernel with recursion has a stack for large frames and for a hundred levels, and more on request.
// RUN: %build %cc -O2 %s -o %t && %cc -O0 %s -o %t.debug
// RUN: %run %t 100 && %t.debug 40
// RUN: %run BERTH_DEVICE_STACK=48K %t 500
#include "Inputs/check.h"

__attribute__((noinline)) static unsigned with_table(unsigned seed, int depth) {
  volatile unsigned table[700];
  for (int i = 0; i < 700; i++)
    table[i] = seed * i;
  unsigned below = depth > 0 ? with_table(seed + 1, depth - 1) : 0;
  return table[below % 700] + 1;
}

__attribute__((noinline)) static unsigned descend(unsigned seed, int depth) {
  volatile unsigned kept = seed;
  return depth == 0 ? with_table(seed, 1) : descend(3 * seed + 1, depth - 1) * 5 % 1001 + kept;
}

int main(int argc, char **argv) {
  int depth = atoi(argv[1]);
  unsigned results[32];
#pragma omp target teams distribute parallel for map(from : results)
  for (int i = 0; i < 32; i++)
    results[i] = descend(i, depth);
  for (int i = 0; i < 32; i++)
    EXPECT(results[i], descend(i, depth));
}
