// Complex numbers, and arrays of them, can be reduced.
// RUN: %build %acc -O2 %s -lm -o %t
// RUN: %run %t
#include "../Inputs/check.h"
#include <complex.h>

int main(void) {
  double complex sum = 1, product = 1;
  float complex parts[2] = {0, 0};
#pragma acc parallel loop reduction(+ : sum, parts) reduction(* : product)
  for (int k = 0; k < 9; k++) {
    sum += k + I;
    product *= I;
    parts[k % 2] += I;
  }
  EXPECT(sum == 37 + 9 * I && product == I && parts[1] == 4 * I, 1);
}
