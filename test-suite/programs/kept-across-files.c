// With -flto, data stays on the device across calls of other files' functions.
// RUN: %build %cc -O2 -flto -c %s -o %t.o
// RUN: %build %cc -O2 -flto -c %S/Inputs/step.c -o %t.step.o
// RUN: %build %cc -O2 -flto %t.o %t.step.o -o %t
// RUN: %run %moves 400000 2000 %t

// Any other way to link gives the same results.
// RUN: %build %cc -O2 %s %S/Inputs/step.c -o %t.apart
// RUN: %build %cc -O2 -flto %s -c -o %t.late.o
// RUN: %build %cc -O2 %S/Inputs/step.c -c -o %t.early.o
// RUN: %build %cc -O2 -flto %t.late.o %t.early.o -o %t.mixed
// RUN: %build %cc -O2 -flto=thin -fuse-ld=lld %s %S/Inputs/step.c -o %t.thin
// RUN: %run %t.apart && %t.mixed && %t.thin
#include "Inputs/kernels.h"

void step(int *a);
int sensor(const int *a);

int main(void) {
  int *a = zeros();
  for (int round = 1; round <= 10; round++) {
    step(a);
    add(a, 1);
    EXPECT(sensor(a), 2 * round);
  }
  free(a);
}
