// The host's own loops are right under the schedules that libomp gets wrong.
// RUN: %build %cc -O2 %s -o %t
// RUN: %run env OMP_SCHEDULE=nonmonotonic:dynamic,2 %t
// RUN: %run env OMP_SCHEDULE=guided %t
#include "Inputs/check.h"

enum { N = 1000 };

#define EXPECT_LAST(directive, statement)                                                          \
  for (int round = 0; round < 50; round++) {                                                       \
    int last = 0;                                                                                  \
    _Pragma(directive) for (int i = 0; i < N; i++) statement;                                      \
    EXPECT(last, N);                                                                               \
  }

int main(void) {
  omp_set_num_threads(8);
  EXPECT_LAST("omp parallel for lastprivate(last) schedule(dynamic)", last = i + 1);
  EXPECT_LAST("omp parallel for lastprivate(last) schedule(runtime)", last = i + 1);
  EXPECT_LAST("omp parallel for linear(last) schedule(dynamic, 3)", last++);

  int count = 0;
#pragma omp teams distribute parallel for schedule(static, 1) num_teams(2) num_threads(1) reduction(+ : count)
  for (int i = 0; i < N; i++)
    count++;
  EXPECT(count, N);
#pragma omp parallel for schedule(simd : static, 4) reduction(+ : count)
  for (int i = 0; i < N; i++)
    count++;
  EXPECT(count, 2 * N);
#pragma omp target parallel for schedule(simd : static, 4) reduction(+ : count)
  for (int i = 0; i < N; i++)
    count++;
  EXPECT(count, 3 * N);
}
