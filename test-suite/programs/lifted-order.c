// A chunk runs on one thread and in order, and so does a loop with one thread. Such a loop moves only
// if its iterations are proved independent. On the host, every loop has libomp's schedule.
//
// RUN: %build %cc --berth-auto -O2 %s -o %t
// RUN: %run env BERTH_AUTO=always OMP_NUM_THREADS=3 OMP_SCHEDULE=dynamic,64 %report %t 2>&1 | FileCheck %s
// RUN: %run env BERTH_START_SECONDS=0 OMP_NUM_THREADS=3 OMP_SCHEDULE=static,64 %t
// RUN: %run env BERTH_START_SECONDS=1000 OMP_NUM_THREADS=3 OMP_SCHEDULE=static,128 %t host
// RUN: %run env BERTH_AUTO=always OMP_NUM_THREADS=1 %report %t alone 2>&1 | FileCheck %s --check-prefix=ALONE
// RUN: %run env BERTH_AUTO=always OMP_THREAD_LIMIT=1 %report %t alone 2>&1 | FileCheck %s --check-prefix=ALONE
// RUN: %run env BERTH_AUTO=always KMP_LIBRARY=serial %report %t alone 2>&1 | FileCheck %s --check-prefix=ALONE
// RUN: %run env BERTH_AUTO=always OMP_DYNAMIC=true %report %t any 2>&1 | FileCheck %s --check-prefix=ANY
// ALONE: launches 0
// ALONE: because it has one thread
// ANY: launches 0
// ANY: because libomp may give it any number of threads

#include "Inputs/check.h"
#include <stdint.h>
#include <string.h>

#define APART __attribute__((noinline)) static
enum { N = 64 * 3 * 500, ROWS = 96 };
static int *a, *b;

// Clears the array, whose elements must count up from 0 in each run of so many.
static void expect_runs(int length) {
  for (int i = 0; i < N; i++)
    EXPECT(a[i], i % length);
  memset(a, 0, N * sizeof *a);
}

// CHECK-LABEL: host region
// CHECK-NEXT: 0 0 1 a_bitmap:
// CHECK-NEXT: because its schedule has a chunk size, and its iterations may depend on each other through 'words'
APART void a_bitmap(uint64_t *words) {
#pragma omp parallel for schedule(static, 64)
  for (int i = 0; i < N; i++)
    if (i % 2)
      words[i / 64] |= 1ull << i % 64;
  for (int i = 0; i < N / 64; i++)
    EXPECT(words[i], 0xaaaaaaaaaaaaaaaa);
}

// CHECK-NEXT: 1 0 1 b_running_sum:
// CHECK-NEXT: because its schedule has a chunk size
APART void b_running_sum(int chunk) {
#pragma omp parallel for schedule(dynamic, chunk)
  for (int i = 0; i < N; i++)
    a[i] = i % chunk ? a[i - 1] + 1 : 0;
  expect_runs(chunk);
}

// CHECK-NEXT: 0 0 1 c_in_turn:
// CHECK-NEXT: because its schedule has a chunk size
APART void c_in_turn(void) {
#pragma omp parallel for schedule(static, 1) num_threads(3)
  for (int i = 0; i < N; i++)
    a[i] = i < 3 ? i : a[i - 3] + 3;
  expect_runs(N);
}

// CHECK-NEXT: 1 0 2 d_at_run_time:
// CHECK-NEXT: because its schedule has a chunk size
APART void d_at_run_time(int length) {
#pragma omp parallel for schedule(runtime)
  for (int i = 0; i < N; i++)
    a[i] = i % length ? a[i - 1] + 1 : 0;
  expect_runs(length);
}

// CHECK-NEXT: 0 0 1 e_guided:
// CHECK-NEXT: because its schedule has a chunk size
APART void e_guided(void) {
#pragma omp parallel for schedule(guided, N)
  for (int i = 1; i < N; i++)
    a[i] = a[i - 1] + 1;
  expect_runs(N);
}

// CHECK-NEXT: 2 0 1 f_may_alias:
// CHECK-NEXT: because its schedule has a chunk size
APART void f_may_alias(int *to, const int *from) {
#pragma omp parallel for schedule(dynamic, 64)
  for (int i = 0; i < 63; i++)
    to[i] = from[i] + 1;
}

// CHECK-NEXT: 1 0 1 g_rows:
// CHECK-NEXT: because its schedule has a chunk size
APART void g_rows(int **rows) {
#pragma omp parallel for schedule(dynamic, 4)
  for (int i = 0; i < ROWS; i++)
    for (int j = 0; j < 100; j++)
      rows[i][j] += 1;
}

// CHECK-NEXT: 5 0 0 h_independent:
APART void h_independent(int width) {
  int bins[4] = {0};
#pragma omp parallel
  {
#pragma omp for schedule(static, 7) nowait
    for (int i = 0; i < N; i++)
      b[i] = N - 1 - i;
#pragma omp for schedule(static, 7)
    for (int i = 0; i < N; i++)
      b[i] = N - 1 - b[i];
#pragma omp for schedule(guided, 5)
    for (int column = 0; column < width; column++)
      for (int row = 0; row < N / width; row++)
        a[row * width + column] = b[b[column]];
#pragma omp for schedule(dynamic, 9) collapse(2)
    for (int column = 0; column < width; column++)
      for (int row = 0; row < N / width; row++)
        a[row * width + column] += row * width;
#pragma omp for schedule(dynamic, 100)
    for (int i = 0; i < N; i++) {
#pragma omp atomic
      bins[a[i] % 4]++;
    }
  }
  expect_runs(N);
  EXPECT(bins[3], N / 4);
}

// CHECK-NEXT: 0 0 3 i_one_thread:
// CHECK-NEXT: because it has one thread, so its iterations may depend on each other
APART void i_one_thread(int threads, int is_parallel) {
  int size = 0;
#pragma omp parallel num_threads(threads ? threads : omp_get_max_threads()) if (is_parallel)
  {
#pragma omp master
    size = omp_get_num_threads();
#pragma omp for
    for (int i = 1; i < N; i++)
      a[i] = a[i - 1] + 1;
  }
  EXPECT(size, 1);
  expect_runs(N);
}

// libomp gives each thread one block of iterations.
APART void blocks(void) {
#pragma omp parallel for num_threads(3)
  for (int i = 0; i < N; i++)
    a[i] = i % (N / 3) ? a[i - 1] + 1 : 0;
  expect_runs(N / 3);
}

int main(int argc, char **argv) {
  const char *part = argc > 1 ? argv[1] : "";
  a = calloc(N, sizeof *a), b = calloc(N, sizeof *b);
  if (!strcmp(part, "alone"))
    return i_one_thread(0, 1), 0;
  if (!strcmp(part, "any"))
    return h_independent(64), 0;
  if (!strcmp(part, "host"))
    blocks(), blocks();
  a_bitmap(calloc(N / 64, 8));
  b_running_sum(64), b_running_sum(argc > 0);
  c_in_turn();
  d_at_run_time(64);
  omp_set_schedule(omp_sched_dynamic, 96), d_at_run_time(96);
  omp_set_schedule(omp_sched_static, 0), d_at_run_time(argc > 0);
  e_guided();
  f_may_alias(b + 1, b), f_may_alias(b, b), f_may_alias(b + 100, b);
  EXPECT(b[63] + b[162], 63 + 64);

  int *rows[ROWS];
  for (int i = 0; i < ROWS; i++)
    rows[i] = calloc(100, sizeof(int));
  g_rows(rows);
  for (int i = 0; i < ROWS; i++)
    rows[i] = rows[i - i % 4];
  g_rows(rows);
  EXPECT(rows[ROWS - 1][99], 5);
  h_independent(64 * (argc > 0));

  i_one_thread(argc > 0, 1), i_one_thread(2, argc < 0);
  omp_set_num_threads(1), i_one_thread(0, 1);
  omp_set_max_active_levels(0), i_one_thread(2, 1);
}
