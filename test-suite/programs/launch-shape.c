// Clauses and environment variables decide the numbers of teams and threads.
// REQUIRES: gpu
// RUN: %build %cc -O2 %s -o %t
// RUN: %run %t | FileCheck %s
// RUN: %run env OMP_NUM_TEAMS=7 OMP_TEAMS_THREAD_LIMIT=48 %t | FileCheck %s --check-prefixes=CHECK,SET
// RUN: %run env OMP_THREAD_LIMIT=20 %t | FileCheck %s --check-prefix=BOUND
// CHECK: clauses: 5 teams of 1000
// CHECK: region: 1 teams of {{300|48}}
// SET: defaults: 7 teams of 48
// BOUND: defaults: {{[0-9]+}} teams of 20
#include "Inputs/check.h"

#define SHOW(name) printf(name ": %d teams of %d\n", omp_get_num_teams(), omp_get_num_threads())
#define FIRST (omp_get_team_num() == 0 && omp_get_thread_num() == 0)

int main(void) {
#pragma omp target teams num_teams(5) thread_limit(1000)
#pragma omp parallel
  if (FIRST)
    SHOW("clauses");
#pragma omp target
  for (int round = 0; round < 1; round++) {
#pragma omp parallel num_threads(300)
    if (FIRST)
      SHOW("region");
  }
#pragma omp target teams
#pragma omp parallel
  if (FIRST)
    SHOW("defaults");

  // One thread runs the iterations in the source's order.
  enum { N = 200 };
  static int a[N * N];
#pragma omp target teams distribute parallel for collapse(2) num_teams(1) thread_limit(1)
  for (int i = 1; i < N; i++)
    for (int j = 0; j < N - 1; j++)
      a[j * N + i] = a[(j + 1) * N + i - 1] + 1;
  EXPECT(a[N - 1], N - 1);
}
