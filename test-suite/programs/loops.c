// Every iteration runs once, whatever the schedule, the index type and the shape of the launch.
// RUN: %build %cc -O2 %s -o %t
// RUN: %build %cc -O0 %s -o %t.debug
// RUN: %run %t
// RUN: %run %t.debug
#include "Inputs/check.h"

enum { MOST = 70001 };
static int visits[MOST + 1];

#define PRAGMA(...) _Pragma(#__VA_ARGS__)
#define VISIT(Index, ...) \
  do { \
    int last = -1; \
    PRAGMA(omp target map(visits, last)) \
    PRAGMA(omp __VA_ARGS__ lastprivate(last)) \
    for (Index i = 0; i < (Index)n; i++) \
      visits[i]++, last = (int)i; \
    for (int i = 0; i <= MOST; visits[i++] = 0) \
      EXPECT(visits[i], i < n); \
    EXPECT(n ? last : -1, n - 1); \
  } while (0)

int main(void) {
  const int sizes[] = {0, 1, 31, 257, 1000, MOST};
  for (int k = 0; k < 6; k++) {
    int n = sizes[k];
    VISIT(int, teams distribute parallel for);
    VISIT(unsigned long, teams distribute parallel for simd num_teams(3) thread_limit(37));
    VISIT(long, teams distribute parallel for num_threads(5) dist_schedule(static, 100));
    VISIT(unsigned, teams distribute parallel for schedule(static));
    VISIT(int, teams distribute parallel for schedule(static, 7));
    VISIT(int, teams distribute parallel for schedule(static, 1) num_threads(1));
    VISIT(long, teams distribute parallel for schedule(static, 1));
    VISIT(int, teams distribute parallel for schedule(dynamic, 3));
    VISIT(long, parallel for schedule(guided));
    VISIT(unsigned, parallel for schedule(runtime) num_threads(7));
    VISIT(int, parallel for schedule(auto));
    VISIT(int, teams distribute);
    VISIT(int, teams distribute dist_schedule(static, 1 << 24) num_teams(2));
    VISIT(int, parallel for);
  }
}
