// A variable in `lastprivate` or `linear` on a combined `target` construct is mapped both ways.
// RUN: %build %cc -O2 %s -o %t
// RUN: %run %t
#include "Inputs/check.h"

#define LOOP(...) _Pragma(#__VA_ARGS__) for (int i = 0; i < 90; i++)

int main(void) {
  int last = 0, other = 0, counter, cells[180] = {0}, *cell = cells;
  LOOP(omp target parallel for lastprivate(last)) last = i;
  EXPECT(last, 89);
  LOOP(omp target teams distribute lastprivate(last, other)) last = -i, other = 2 * i;
  EXPECT(last + other, 89);
  LOOP(omp target teams distribute parallel for lastprivate(last)) last = i + 1;
  EXPECT(last, 90);
  LOOP(omp target simd linear(last)) last++;
  EXPECT(last, 180);
  LOOP(omp target parallel for linear(last : 2)) last += 2;
  EXPECT(last, 360);
  LOOP(omp target parallel for firstprivate(last) lastprivate(last)) last += i == 89;
  EXPECT(last, 361);
#pragma omp target parallel for lastprivate(counter)
  for (counter = 0; counter < 9; counter++)
    ;
  EXPECT(counter, 9);

  // A map of its own has the last word.
  LOOP(omp target parallel for lastprivate(last) map(to : last)) last = i;
  EXPECT(last, 361);
  LOOP(omp target simd linear(cell : 2) map(cell[ : 180])) *cell = i, cell += 2;
  EXPECT(cells[178], 89);
  EXPECT(cell - cells, 0);
}
