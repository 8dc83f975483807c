// The time of host code that touches no device data, while a kernel's result is still on the
// device.
#include "../workloads/workload.h"
#include <omp.h>

enum { COUNT = 1 << 12, PASSES = 1 << 14, ROUNDS = 5 };
static float resident[COUNT];
static unsigned *values, *order;

static void dense(void) {
  for (int pass = 0; pass < 8 * PASSES; pass++)
    for (int i = 0; i < COUNT; i++)
      values[i] = values[i] * 3 + pass;
}

static void indirect(void) {
  for (int pass = 0; pass < PASSES; pass++)
    for (int i = 0; i < COUNT; i++)
      values[order[i]] += pass;
}

__attribute__((noinline)) static unsigned tree_sum(unsigned node) {
  return node < COUNT ? values[node] + tree_sum(2 * node) + tree_sum(2 * node + 1) : 0;
}

static void calls(void) {
  for (int pass = 0; pass < PASSES / 4; pass++)
    values[order[pass % COUNT]] = tree_sum(1);
}

static void allocations(void) {
  static void *live[COUNT];
  for (int pass = 0; pass < PASSES / 16; pass++)
    for (int i = 0; i < COUNT; i++) {
      free(live[i]);
      live[i] = malloc(16 + order[i] % 100);
    }
}

// The best round, since noise only adds time. Unlike `now`, this clock leaves the result there.
#define MEASURE(work)                                                                              \
  do {                                                                                             \
    double best = INFINITY;                                                                        \
    for (int round = 0; round < ROUNDS; round++) {                                                 \
      _Pragma("omp target") for (int i = 0; i < COUNT; i++) resident[i]++;                         \
      double start = omp_get_wtime();                                                              \
      work();                                                                                      \
      best = fmin(best, omp_get_wtime() - start);                                                  \
    }                                                                                              \
    printf(#work " %f\n", best);                                                                   \
  } while (0)

int main(void) {
  values = calloc(COUNT, sizeof *values);
  order = malloc(COUNT * sizeof *order);
  for (int i = 0; i < COUNT; i++)
    order[i] = noise(i) * COUNT;
  MEASURE(dense);
  MEASURE(indirect);
  MEASURE(calls);
  MEASURE(allocations);
  return resident[0] != 4 * ROUNDS;
}
