// A pointer may lie before or past its block, also within another block or at its very start. A loop
// then works on the block that its accesses are in, or stays on the host.
//
// RUN: %build %cc --berth-auto -O2 %s -o %t
// RUN: %run env BERTH_AUTO=always OMP_NUM_THREADS=2 %report %t 2>&1 | FileCheck %s
// RUN: %run env BERTH_AUTO=always OMP_NUM_THREADS=2 BERTH_DISABLE=all %t

#include "Inputs/check.h"

#define APART __attribute__((noinline)) static
enum { N = 200, BLOCKS = 3 };

typedef struct {
  long low;
  double *cells;
} Vector;

static double *blocks[BLOCKS], *in_global, expected;
static int *order;

// Each loop has added 1 to each element of the middle block.
static void expect_added(void) {
  expected++;
  for (int i = 0; i < N; i++) {
    EXPECT(blocks[1][i], expected + i);
    EXPECT(blocks[0][i] + blocks[2][i], 0);
  }
}

// CHECK-LABEL: host region
// CHECK-NEXT: 7 0 0 a_argument:
APART void a_argument(double *v, long low) {
#pragma omp parallel for
  for (long i = low; i < low + N; i++)
    v[i] += 1;
}

// CHECK-NEXT: 7 0 0 b_field:
APART void b_field(const Vector *v) {
#pragma omp parallel for
  for (int i = 0; i < N; i++)
    v->cells[v->low + i] += 1;
}

// CHECK-NEXT: 7 0 0 c_guarded:
APART void c_guarded(long low) {
#pragma omp parallel for
  for (long i = low - N; i < low + 2 * N; i++)
    if (i >= low && i < low + N)
      in_global[i] += 1;
}

// CHECK-NEXT: 7 0 0 d_rows:
APART void d_rows(double **rows, long low) {
#pragma omp parallel for
  for (int i = 1; i <= 4; i++)
    for (long j = low; j < low + N / 4; j++)
      rows[i][j] += 1;
}

// One access that is sure to be made shows the block of the others.
// CHECK-NEXT: 7 0 0 e_partly_indexed:
APART void e_partly_indexed(const double *v, long low, double *sums) {
#pragma omp parallel for
  for (int i = 0; i < N; i++)
    sums[i] = v[low + i] + v[low + order[i]];
  for (int i = 0; i < N; i++)
    EXPECT(sums[i], 2 * expected + N - 1);
}

// The results of the launch before are on the device alone when a check fails.
// CHECK-NEXT: 1 0 6 f_indexed:
// CHECK: because a pointer leads out of the block that it points into
APART void f_indexed(double *v, long low, double *counts) {
#pragma omp parallel for
  for (int i = 0; i < N; i++) {
    counts[i] += 1;
    v[low + order[i]] += 1;
  }
}

// The host reads an index that nothing can have changed, and so learns the block.
// CHECK: 7 0 0 g_indexed_rows:
APART void g_indexed_rows(double **rows, long low) {
#pragma omp parallel for
  for (int i = 0; i < N; i++)
    rows[1][low + order[i]] += 1;
}

// A thread that fails a check still leaves its critical section.
// CHECK: 1 0 6 h_locked:
APART void h_locked(double *v, long low, double *sums) {
#pragma omp parallel for
  for (int i = 0; i < N; i++) {
    sums[i] = i;
#pragma omp critical
    v[low + order[i]] += 1;
  }
}

// The distance is the host's, whichever block the second pointer is in.
// CHECK: {{[0-9]+}} 0 {{[0-9]+}} i_distance:
APART void i_distance(double *first, const double *origin, long low) {
#pragma omp parallel for
  for (int i = 0; i < N; i++)
    first[i] += &first[i] - origin == low + i;
}

int main(void) {
  order = malloc(N * sizeof *order);
  for (int k = 0; k < BLOCKS; k++)
    blocks[k] = calloc(N, sizeof(double));
  for (int i = 0; i < N; i++)
    order[i] = N - 1 - i, blocks[1][i] = i;
  double *sums = malloc(N * sizeof *sums), *counts = calloc(N, sizeof *counts);
  long lows[] = {0, 1, 4, N / 2, -N - 10, blocks[1] - blocks[0], blocks[1] - blocks[2]};
  for (int k = 0; k < 7; k++) {
    long low = lows[k];
    double *v = in_global = blocks[1] - low, **table = malloc(4 * sizeof *table);
    for (int i = 0; i < 4; i++)
      table[i] = v + i * N / 4;
    a_argument(v, low), expect_added();
    b_field(&(Vector){low, v}), expect_added();
    c_guarded(low), expect_added();
    d_rows(table - 1, low), expect_added();
    e_partly_indexed(v, low, sums);
#pragma omp parallel for
    for (int i = 0; i < N; i++)
      counts[i] += 10;
    f_indexed(v, low, counts), expect_added();
    g_indexed_rows(table - 1, low), expect_added();
    h_locked(v, low, sums), expect_added();
    i_distance(blocks[1], v, low), expect_added();
  }
  for (int i = 0; i < N; i++)
    EXPECT(counts[i], 7 * 11);
}
