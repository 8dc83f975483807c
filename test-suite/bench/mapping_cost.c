// What one map and one launch cost, among few live mappings and among many.
#include "../workloads/workload.h"

enum { FEW = 1000, MANY = 100000, ROUNDS = 20000, WIDTH = 16 };
static int rows[2 * MANY][WIDTH];

// The even rows are live. Maps and launches go to rows all over the table.
static void measure(int live, double *map, double *launch) {
  double start = now();
  for (int round = 0; round < ROUNDS; round++) {
    int *row = rows[2 * (int)(noise(round) * live) + 1];
#pragma omp target data map(to : row[ : WIDTH])
    {
    }
  }
  *map = 1e6 * (now() - start) / ROUNDS;
  start = now();
  for (int round = 0; round < ROUNDS; round++) {
    int *row = rows[2 * (int)(noise(round) * live)];
#pragma omp target
    row[0]++;
  }
  *launch = 1e6 * (now() - start) / ROUNDS;
}

int main(void) {
  double map[2], launch[2];
  for (int live = 0; live < MANY;) {
    int *row = rows[2 * live++];
#pragma omp target enter data map(alloc : row[ : WIDTH])
    if (live == FEW || live == MANY)
      measure(live, &map[live == MANY], &launch[live == MANY]);
  }
  printf(
      "among %d and %d mappings: a map %.1f and %.1f us (%.2f), a launch %.1f and %.1f us (%.2f)\n",
      FEW, MANY, map[0], map[1], map[1] / map[0], launch[0], launch[1], launch[1] / launch[0]);
}
