// A vectorised loop gives the right result where a reduction's or a private variable stays in memory.
// RUN: %build %cc -O1 -Wno-pass-failed %s -o %t.O1
// RUN: %run %t.O1
// RUN: %build %cc -O2 -Wno-pass-failed %s -o %t.O2
// RUN: %run %t.O2
#include "Inputs/check.h"

enum { COUNT = 64 };

static void check(int *values, const int *bins, int offloads) {
  int sum = 0, counts[4] = {0}, in_tasks[4] = {0}, picked = 0;
#pragma omp target map(values[ : COUNT], bins[ : COUNT], sum, picked) if (offloads)
#pragma omp parallel num_threads(2)
  {
#pragma omp for simd reduction(+ : sum) simdlen(4)
    for (int i = 0; i < COUNT; i++)
      sum += values[i] = i;
#pragma omp for simd reduction(+ : counts[ : 4]) simdlen(4)
    for (int i = 0; i < COUNT; i++)
      counts[bins[i]]++;
#pragma omp for simd reduction(+ : picked) simdlen(4)
    for (int i = 0; i < COUNT; i++) {
      int own[4];
      own[0] = own[1] = own[2] = own[3] = values[i];
      picked += own[bins[i]];
    }
  }
  EXPECT(sum, COUNT * (COUNT - 1) / 2);
  EXPECT(counts[1], COUNT / 4);
  EXPECT(picked, sum);

#pragma omp parallel num_threads(2)
#pragma omp single
#pragma omp taskloop simd reduction(+ : in_tasks) num_tasks(2) simdlen(4)
  for (int i = 0; i < COUNT; i++)
    in_tasks[bins[i]]++;
  EXPECT(in_tasks[1], COUNT / 4);
}

int main(int one, char **words) {
  int values[COUNT], bins[COUNT];
  for (int i = 0; i < COUNT; i++)
    bins[i] = i * one / (COUNT / 4);
  check(values, bins, one), check(values, bins, !one);
}
