// A variable in `lastprivate` or `linear` on a combined `target` construct is mapped both ways, and
// a counter gets the value that it has after a serial run.
// RUN: %build %cc -O2 -Wno-pass-failed %s -o %t
// RUN: %run %t
#include "Inputs/check.h"

#define LOOP(...) _Pragma(#__VA_ARGS__) for (int i = 0; i < 90; i++)

#define TRIANGLE(...)                                                                              \
  j = k = -1;                                                                                      \
  _Pragma(#__VA_ARGS__) for (int i = 0; i < rows;                                                  \
                             i++) for (j = 0; j < 5; j++) for (k = i; k < 3 * i + 4; k += 3);      \
  EXPECT(j, 5);                                                                                    \
  EXPECT(k, 33)

static void non_rectangular(int rows) {
  int j, k;
  TRIANGLE(omp parallel for collapse(3) lastprivate(k, j));
  TRIANGLE(omp simd collapse(3));
  TRIANGLE(omp target parallel for collapse(3) lastprivate(j, k));
  TRIANGLE(omp target teams distribute collapse(3) lastprivate(j, k));
  TRIANGLE(omp target teams distribute parallel for simd collapse(3) lastprivate(j, k));
}

#define COUNT(counter, ...)                                                                        \
  counter = -1;                                                                                    \
  _Pragma(#__VA_ARGS__) for (counter = 1; counter < n; counter += 3) cells[counter]++;             \
  _Pragma("omp taskwait");                                                                         \
  EXPECT(counter, 100)

static long global;

static int after_each_step(int n) {
  int steps = 0, cells[100];
  for (int i = 0; i < 50; steps++) {
#pragma omp target simd
    for (i = 0; i < n; i++)
      cells[i] = i;
  }
  return steps;
}

// With no clause, the counters of `simd` and `loop` have their last values too.
static void without_clause(int n) {
  int i, j, cells[100] = {0};
  COUNT(i, omp target simd);
  COUNT(i, omp target parallel for simd);
  COUNT(i, omp target teams distribute simd);
  COUNT(i, omp target teams distribute parallel for simd);
  COUNT(i, omp target teams distribute parallel for simd nowait);
  COUNT(global, omp target teams distribute parallel for simd);
  COUNT(i, omp target teams loop);
  COUNT(i, omp target parallel loop);
  COUNT(i, omp parallel loop);
  COUNT(i, omp teams loop);
  EXPECT(cells[97], 10);
#pragma omp parallel num_threads(1) private(j)
  {
    COUNT(i, omp loop);
    COUNT(j, omp loop);
  }
#pragma omp target teams loop collapse(2)
  for (i = 0; i < (n > 0 ? 5 : 0); i++) {
    for (j = 0; j < 3; j++)
      cells[3 * i + j] = 0;
  }
  EXPECT(10 * i + j, 53);
#pragma omp target teams distribute parallel for simd collapse(2)
  for (i = 0; i < 7; i++)
    for (j = 0; j < 9; j++)
      cells[9 * i + j] = 0;
  EXPECT(10 * i + j, 79);
#pragma omp target simd private(i)
  for (i = 0; i < n; i++)
    cells[i] = 0;
  EXPECT(i, 7);
  EXPECT(after_each_step(n), 1);
}

int main(void) {
  non_rectangular(10);
  without_clause(99);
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
  LOOP(omp target simd linear(cell : 2) map(cell[:180])) *cell = i, cell += 2;
  EXPECT(cells[178], 89);
  EXPECT(cell - cells, 0);
}
