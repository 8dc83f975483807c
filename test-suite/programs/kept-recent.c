// At the limit of kept copies the least recently used goes, so an array that every step uses stays.
// RUN: %build %cc -O2 %s -o %t
// RUN: %run %moves 44000000 40001000 env BERTH_KEEP_LIMIT=14M %t
#define N 1000000
#include "Inputs/kernels.h"

int main(void) {
  int *always = zeros(), *once[10];
  for (int step = 0; step < 10; step++) {
    add(always, 1);
    add(once[step] = zeros(), step);
  }
  for (int step = 0; step < 10; step++) {
    EXPECT(once[step][N / 2], step);
    free(once[step]);
  }
  EXPECT(always[5], 10);
  free(always);
}
