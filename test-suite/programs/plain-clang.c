// Objects from Clang without the plugin: its kernels call ours, and ours call its functions.
// RUN: %build for level in 0 2; do \
// RUN:   %plain -O$level -c -DPLAIN %s -o %t.o && %plain -O$level -c %S/Inputs/elsewhere.c -o %t.sum.o && \
// RUN:   %cc -O2 %s %t.o %t.sum.o -o %t.plain$level && \
// RUN:   %cc -O2 %s %t.o %S/Inputs/elsewhere.c -o %t.mixed$level || exit 1; done
// RUN: %run %t.plain0 && %t.plain2 && %t.mixed0 && %t.mixed2
#include "Inputs/check.h"

#pragma omp declare target
int sum_in_parallel(const int *values, int count);
#pragma omp end declare target

#ifdef PLAIN
#define NAME plain
#else
#define NAME ours
#endif

void NAME(int n) {
  int values[1000], sums[4], total = 0;
#pragma omp target teams distribute parallel for reduction(+ : total)
  for (int i = 0; i < n; i++)
    total += values[i] = i;
  EXPECT(total, 499500);
#pragma omp target teams distribute
  for (int team = 0; team < 4; team++) {
#pragma omp parallel for
    for (int i = 0; i < 250; i++)
      values[250 * team + i] = team;
    sums[team] = sum_in_parallel(values + 250 * team, 250);
  }
  EXPECT(sums[1] + sums[3], 1000);
}

#ifndef PLAIN
void plain(int n);

int main(void) { plain(1000), ours(1000); }
#endif
