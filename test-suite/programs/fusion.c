// Two launches run as one kernel where each iteration of the second needs only the same iteration of the first.
// REQUIRES: gpu
// RUN: %build %cc -O2 --berth-variants=all %s -o %t
// RUN: %run for safe in in_place then_dot reused_input rows members; do %report %t $safe 2>&1 | grep ' fused' || exit; done
// RUN: %run for hazard in reads_neighbour writes_neighbour reversed fewer first_element gathered one_cell overlapping_rows host_reads; do %report %t $hazard > %t.out 2>&1 && not grep ' fused' %t.out || exit; done
// RUN: %run %t then_dot > %t.fused
// RUN: %run BERTH_DISABLE=fuse %report %t then_dot 2> %t.report | diff %t.fused -
// RUN: %run not grep ' fused' %t.report
#include "Inputs/check.h"
#include <string.h>

enum { N = 600, WIDTH = 3, CELLS = WIDTH * N + WIDTH, STEPS = AT_SIZE(200, 3) };

static int on_device;
#define PRAGMA(...) _Pragma(#__VA_ARGS__)
#define EACH(...)                                                                                  \
  PRAGMA(omp target teams distribute parallel for if (target : on_device) if (parallel : on_device) __VA_ARGS__)

static void add(unsigned *to, const unsigned *from, unsigned scale, int count, int step) {
  EACH()
  for (int i = 0; i < count; i++)
    to[i] += scale * from[i * step] + 1;
}

static void fill(unsigned *to, unsigned value, int count, int step) {
  EACH()
  for (int i = 0; i < count; i++)
    to[i * step] = value;
}

static void gather(unsigned *to, const unsigned *from, int count) {
  EACH()
  for (int i = 0; i < count; i++)
    to[i] += from[to[i] % count];
}

static void sum_rows(unsigned *to, const unsigned *from, int count, int width) {
  EACH()
  for (int i = 0; i < count; i++)
    to[i] += from[WIDTH * i] * 3 + from[WIDTH * i + width - 1];
}

static void mix_rows(unsigned *cells, int count) {
  EACH()
  for (int i = 0; i < count; i++)
    for (int k = 0; k < WIDTH; k++)
      cells[WIDTH * i + k] = cells[WIDTH * i + k] * 5 + k;
}

static void relax(float *x, float scale, int count) {
  EACH()
  for (int i = 0; i < count; i++)
    x[i] = (x[i] + 0.1f * i) * scale;
}

static float total(const float *x, int count) {
  float sum = 0;
  EACH(reduction(+ : sum))
  for (int i = 0; i < count; i++)
    sum += x[i];
  return sum;
}

static unsigned run(const char *name) {
  static unsigned a[CELLS], b[CELLS];
  static float x[N];
  unsigned sum = 0;
  for (int i = 0; i < CELLS; i++)
    a[i] = i, b[i] = 7 * i, x[i % N] = 0;
#define IS(wanted) (strcmp(name, #wanted) == 0)
#define REPEAT(wanted, ...)                                                                        \
  if (IS(wanted))                                                                                  \
    for (unsigned step = 0; step < STEPS; step++)                                                  \
  __VA_ARGS__
#pragma omp target data map(a, b, x) if (on_device)
  {
    REPEAT(in_place, add(a, a, step, N, 1), add(b, a, 3, N, 1));
    REPEAT(reused_input, add(a, b, step, N, 1), add(b, a, 3, N, 1));
    REPEAT(rows, mix_rows(a, N), sum_rows(b, a, N, WIDTH));
    REPEAT(members, fill(a + 1, step, N, WIDTH), add(b, a + 1, 3, N, WIDTH));
    REPEAT(then_dot, {
      relax(x, 0.7f, N);
      float found = total(x, N);
      if (on_device)
        printf("%a\n", step + 1 < STEPS ? 0 : found);
    });

    REPEAT(reads_neighbour, add(a, b, step, N, 1), add(b, a + 1, 3, N, 1));
    REPEAT(writes_neighbour, add(a, b + 1, step, N, 1), add(b, a, 3, N, 1));
    REPEAT(reversed, add(a, b, step, N, 1), add(b, a + N - 1, 3, N, -1));
    REPEAT(fewer, add(a, b, step, N, 1), add(b, a, 3, N - 1, 1));
    REPEAT(first_element, add(a, b, step, N, 1), add(b, a, 3, N, 0));
    REPEAT(gathered, add(a, b, step, N, 1), gather(b, a, N));
    REPEAT(one_cell, fill(a, step, N, 0), add(b, a, 3, N, 0));
    REPEAT(overlapping_rows, mix_rows(a, N), sum_rows(b, a, N, WIDTH + 1));
    REPEAT(host_reads, {
      add(a, b, step, N, 1);
      PRAGMA(omp target update from(a[ : 1]) if (on_device))
      sum += a[0];
      add(b, a, sum, N, 1);
      PRAGMA(omp target update from(b[ : 1]) if (on_device))
      sum += b[0];
    });
  }
  for (int i = 0; i < CELLS; i++)
    sum = 31 * sum + a[i] + 7 * b[i] + (unsigned)(x[i % N] / 64 + 0.123f);
  return sum;
}

int main(int argc, char **argv) {
  unsigned expected = run(argv[1]);
  on_device = 1;
  EXPECT(run(argv[1]), expected);
}
