// A long run of small kernels goes in graphs, whatever its period and however its arguments change.
// RUN: %build %cc -O2 %s -o %t
// RUN: %run %report %t 2>&1 | FileCheck %s
// CHECK: launches_replayed {{[1-9]}}
// CHECK-NOT: line
// RUN: %run BERTH_DISABLE=replay %report %t 2>&1 | grep 'launches_replayed  *0'
#include "Inputs/check.h"

enum { N = 96, STEPS = AT_SIZE(1500, 60) };

static void mix(unsigned *to, const unsigned *from, unsigned salt, int count, int on_device) {
#pragma omp target teams distribute parallel for if (target : on_device) num_threads(on_device ? 32 : 1)
  for (int i = 0; i < count; i++)
    to[i] = 3 * to[i] + from[(i + 1) % N] + salt;
}

static void turn(unsigned *cells, int on_device) {
#pragma omp target teams distribute parallel for if (target : on_device) num_threads(on_device ? 32 : 1)
  for (int i = 0; i < N; i++)
    cells[i] = cells[i] << 1 | cells[i] >> 31;
}

static unsigned run(int period, int salts, int on_device) {
  unsigned first[N] = {1}, second[N] = {2}, *a = first, *b = second, sum = 0;
#pragma omp target data map(first, second) if (on_device)
  for (int step = 0; step < STEPS; step++) {
    mix(a, b, step % salts, N - step % salts % 70, on_device);
    if (step % period == 0)
      turn(a, on_device);
    if (step % 500 == 49) {
#pragma omp target update from(a[ : 1]) if (on_device)
      sum += a[0];
    }
    unsigned *old = a;
    a = b, b = old;
  }
  for (int i = 0; i < N; i++)
    sum = 31 * sum + first[i] + 7 * second[i];
  return sum;
}

int main(void) {
  for (int period = 1; period < 6; period += 2) {
    EXPECT(run(period, 1, 1), run(period, 1, 0));
    EXPECT(run(period, 3, 1), run(period, 3, 0));
    EXPECT(run(period, STEPS, 1), run(period, STEPS, 0));
  }
}
