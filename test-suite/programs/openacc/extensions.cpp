// What GCC and nvc take: a reduction with `-`, tiles of any size, and a routine that the library overloads.
// RUN: %build %acc++ -O2 %s -o %t
// RUN: %run %t
#include "../Inputs/check.h"
#include <math.h>

#pragma acc routine(fmin) seq

int main(int count, char **) {
  const int side = 19 + count;
  double left = 1000;
#pragma acc parallel loop tile(side / 2, (count + 1)) reduction(- : left)
  for (int row = 0; row < side; row++)
    for (int column = 0; column < side; column++)
      left -= fmin(row, 1.0);
  EXPECT(left, 1000 - 19 * 20);
}
