// A loop that can count its teams or threads, or has been promised an order, keeps what it asked for.
// REQUIRES: gpu
// RUN: %build %cc -O2 %s -lm -o %t
// RUN: %run env BERTH_SIM_MULTIPROCESSORS=2 %report %t 2>&1 | FileCheck %s
// CHECK-DAG: fell back: it asks for one team
// CHECK-DAG: fell back: it asks for one thread
// CHECK-DAG: fell back: its reduction may count its teams
// CHECK-DAG: fell back: its schedule may count on its number of threads
#include "Inputs/check.h"
#include <math.h>

enum { N = 10000, CHUNK = 100, TEAMS = 4 };
static int a[N + 1];

#define DIRECTIVE(...) _Pragma(#__VA_ARGS__)
// Each iteration needs the one before, but for the first of each `run`.
#define CHAIN(run, ...)                                                                            \
  for (int i = 0; i <= N; i++)                                                                     \
    a[i] = 0;                                                                                      \
  DIRECTIVE(omp target __VA_ARGS__)                                                                \
  for (int i = 0; i < N; i++)                                                                      \
    a[i + 1] = i % run ? a[i] + 1 : 1;                                                             \
  EXPECT(a[N], run)

static void promised_order(int one) {
  CHAIN(N, teams distribute num_teams(1));
  CHAIN(N, teams distribute num_teams(one));
  CHAIN(N, teams distribute parallel for num_teams(one) thread_limit(one) schedule(dynamic));
  CHAIN(N, parallel for num_threads(1));
  CHAIN(N, parallel for num_threads(one));
  CHAIN(N, parallel for thread_limit(one));
  CHAIN(N, parallel for if (parallel : !one));
  CHAIN(CHUNK, parallel for schedule(static, CHUNK));
  CHAIN(CHUNK, parallel for schedule(dynamic, CHUNK));
  CHAIN(CHUNK, teams distribute dist_schedule(static, CHUNK));
  CHAIN(CHUNK, teams distribute parallel for dist_schedule(static, CHUNK) thread_limit(one));
}

// Iterations that are four apart go to one thread.
#define CYCLE(...)                                                                                 \
  for (int i = 0; i <= N; i++)                                                                     \
    a[i] = 0;                                                                                      \
  __VA_ARGS__ for (int i = 4; i <= N; i++) a[i] = a[i - 4] + 1;                                    \
  EXPECT(a[N], N / 4)

static void promised_threads(void) {
  CYCLE(DIRECTIVE(omp target parallel for num_threads(4) schedule(static, 1)));
  CYCLE(DIRECTIVE(omp target) DIRECTIVE(omp parallel for num_threads(4) schedule(static, 1)));
  CYCLE(DIRECTIVE(omp target teams num_teams(1))
            DIRECTIVE(omp parallel for num_threads(4) schedule(static, 1)));
  CYCLE(DIRECTIVE(omp target teams distribute num_teams(4) dist_schedule(static, 1)));
  CYCLE(DIRECTIVE(omp target teams distribute parallel for num_teams(2) thread_limit(2)
                      dist_schedule(static, 2) schedule(static, 1)));
}

// Each thread counts itself at its first iteration.
#define COUNT_ONCE(flag, ...)                                                                      \
  count = 0;                                                                                       \
  DIRECTIVE(omp target __VA_ARGS__ firstprivate(is_first, are_first) map(count))                   \
  for (int i = 0; i < N; i++)                                                                      \
    if (flag) {                                                                                    \
      flag = 0;                                                                                    \
      DIRECTIVE(omp atomic) count++;                                                               \
    }                                                                                              \
  EXPECT(count, TEAMS)

static void carried_state(int zero) {
  int count, is_first = 1, are_first[2] = {1, 1};
  COUNT_ONCE(is_first, teams distribute num_teams(TEAMS));
  COUNT_ONCE(are_first[zero], teams distribute num_teams(TEAMS));
  COUNT_ONCE(is_first, parallel for schedule(static) num_threads(TEAMS));
  COUNT_ONCE(are_first[zero], parallel for schedule(static) num_threads(TEAMS));
}

static void counted_teams(void) {
  int by_atomic = 0, by_reduction = 0;
#pragma omp target teams num_teams(TEAMS) map(by_atomic)
  {
#pragma omp atomic
    by_atomic++;
#pragma omp distribute
    for (int i = 0; i < N; i++)
      a[i] = 0;
  }
#pragma omp target teams num_teams(TEAMS) reduction(+ : by_reduction)
  {
    by_reduction += N;
#pragma omp distribute
    for (int i = 0; i < N; i++)
      by_reduction++;
  }
#pragma omp target teams num_teams(TEAMS)
#pragma omp parallel for
  for (int i = 0; i < N; i++)
#pragma omp atomic
    a[i]++;
  EXPECT(by_atomic, TEAMS);
  EXPECT(by_reduction, (TEAMS + 1) * N);
  EXPECT(a[0] + a[N - 1], 2 * TEAMS);
}

static void one_team(void) {
  a[0] = 7;
#pragma omp target
  {
    int first = a[0];
#pragma omp parallel for
    for (int i = 0; i < N; i++)
      a[i] = first + 1;
  }
  EXPECT(a[0] + a[N - 1], 16);

  int next = 0;
#pragma omp target firstprivate(next)
#pragma omp parallel for
  for (int i = 0; i < N; i++) {
    int place;
#pragma omp atomic capture
    place = next++;
    a[place] = 1;
  }
  int sum = 0;
#pragma omp target parallel for reduction(+ : sum)
  for (int i = 0; i < N; i++)
    sum += a[i];
  EXPECT(sum, N);
}

static void left_after_the_loop(int yes) {
  int last = 0, i;
#pragma omp target teams distribute lastprivate(last) map(last)
  for (i = 0; i < N; i++)
    last = i;
  EXPECT(last, N - 1);
#pragma omp target parallel for schedule(guided) lastprivate(last) map(last)
  for (i = 0; i < N; i++)
    last = 2 * i;
  EXPECT(last, 2 * N - 2);

  long sum = 0;
#pragma omp target teams reduction(+ : sum)
  {
    long own = 0;
#pragma omp distribute
    for (int k = 0; k < N; k++)
      own += k;
    sum += own;
  }
  EXPECT(sum, N * (N - 1L) / 2);
  for (int is_simd = !yes; is_simd <= yes; is_simd++) {
#pragma omp target teams distribute simd if (simd : is_simd) reduction(+ : sum)
    for (int k = 0; k < N; k++)
      sum--;
  }
  EXPECT(sum, N * (N - 5L) / 2);
}

// The argument is so large that libdevice reduces it in a function of its own.
static void sines(double angle) {
#pragma omp target teams distribute
  for (int i = 0; i < N; i++)
    a[i] = (int)(1000 * sin(angle + i));
  EXPECT(a[N - 1], (int)(1000 * sin(angle + N - 1)));
}

int main(int argc, char **argv) {
  promised_order(argc);
  promised_threads();
  carried_state(argc - 1);
  counted_teams();
  one_team();
  left_after_the_loop(argc);
  sines(1e12 * argc);
}
