// Code that a team's initial thread runs between parallel regions, as SPMD and with workers.
// RUN: %build %cc -O2 %s %S/Inputs/elsewhere.c -o %t
// RUN: %build %cc -O2 %s %S/Inputs/elsewhere.c -o %t.workers --berth-disable=spmd
// RUN: %build %cc -O0 -g %s %S/Inputs/elsewhere.c -o %t.debug
// RUN: %build %cc -O2 -foffload-lto %s %S/Inputs/elsewhere.c -o %t.lto
// RUN: %run %t
// RUN: %run %t.workers
// RUN: %run %t.debug
// RUN: %run %t.lto
#include "Inputs/check.h"

enum { TEAMS = 200, WIDTH = 100, LARGE = 20000 };

#pragma omp declare target
int sum_in_parallel(const int *values, int count);
#pragma omp end declare target

static void effects_happen_once(void) {
  int tickets = 0, seen[TEAMS] = {0}, rows[TEAMS][WIDTH];
#pragma omp target teams distribute map(tickets, seen, rows)
  for (int team = 0; team < TEAMS; team++) {
    int ticket, tile[WIDTH], scale = team;
#pragma omp atomic capture
    ticket = tickets++;
    seen[ticket]++;
#pragma omp parallel for
    for (int i = 0; i < WIDTH; i++)
      tile[i] = i * scale;
    scale = tile[1] + 1;
    tile[0] = -1;
#pragma omp parallel for
    for (int i = 0; i < WIDTH; i++)
      rows[team][i] = tile[WIDTH - 1 - i] + scale;
  }
  EXPECT(tickets, TEAMS);
  for (int team = 0; team < TEAMS; team++) {
    EXPECT(seen[team], 1);
    EXPECT(rows[team][0], WIDTH * team + 1);
    EXPECT(rows[team][WIDTH - 1], team);
  }
}

static void a_region_writes_team_variables(void) {
  struct {
    int first, second;
  } pair = {1, 2};
  int rounds = 0;
#pragma omp target teams num_teams(1) firstprivate(pair) map(rounds)
  for (int done = 0; !done; rounds++) {
#pragma omp parallel num_threads(40)
    {
      int last = omp_get_thread_num() == omp_get_num_threads() - 1;
      if (omp_get_thread_num() == 0)
        pair.first += pair.second;
#pragma omp barrier
      if (last)
        done = pair.first > 10;
    }
  }
  EXPECT(rounds, 5);
}

static void too_large_for_shared_memory(void) {
  long sums[TEAMS];
#pragma omp target teams distribute map(from : sums)
  for (int team = 0; team < TEAMS; team++) {
    long large[LARGE];
#pragma omp parallel for
    for (int i = 0; i < LARGE; i++)
      large[i] = team + i;
    sums[team] = large[0] + large[LARGE - 1];
  }
  for (int team = 0; team < TEAMS; team++)
    EXPECT(sums[team], 2 * team + LARGE - 1);
}

static void a_region_in_another_file(void) {
  int sums[TEAMS], nested[TEAMS];
#pragma omp target teams distribute map(from : sums)
  for (int team = 0; team < TEAMS; team++) {
    int values[WIDTH];
    for (int i = 0; i < WIDTH; i++)
      values[i] = team;
    sums[team] = sum_in_parallel(values, WIDTH);
  }
#pragma omp target teams distribute parallel for map(from : nested)
  for (int i = 0; i < TEAMS; i++) {
    int values[2] = {i, 1};
    nested[i] = sum_in_parallel(values, 2);
  }
  for (int team = 0; team < TEAMS; team++)
    EXPECT(sums[team] + nested[team], team * WIDTH + team + 1);
}

int main(void) {
  effects_happen_once();
  a_region_writes_team_variables();
  too_large_for_shared_memory();
  a_region_in_another_file();
}
