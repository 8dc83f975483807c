// Gangs, workers and vector lanes; private variables, reductions, atomics and routines.
// RUN: %build %acc -O2 -Wall -Werror -Wno-openacc-cache-var-inside-loop %s %S/Inputs/routines.c -lm -o %t -s
// RUN: %run %t
// RUN: %run env ACC_DEVICE_TYPE=host %t host
// RUN: %build %acc -O0 %s %S/Inputs/routines.c -lm -o %t.O0 -s
// RUN: %run %t.O0
#include "Inputs/arrays.h"
#include <math.h>

enum { N = 300, M = 200 };
int grid[N][M], sums[N];

extern int factor;
#pragma acc declare create(factor)
#pragma acc routine seq
int scaled(int);
int row_sum(const int *row, int count);
#pragma acc routine(row_sum) vector
#pragma acc routine gang
void increment(int *all, int count);

int on_device(void) { return 1; }
#pragma acc routine seq bind(on_device)
int on_host(void) { return 0; }

static void levels(void) {
  int i, j, sum;
#pragma acc parallel loop tile(8, *)
  for (i = 0; i < N; i++)
    for (j = 0; j < M; j++)
      grid[i][j] = i + j;
#pragma acc parallel loop gang num_gangs(7) vector_length(64) private(sum)
  for (i = 0; i < N; i++) {
    sum = i;
#pragma acc loop vector reduction(+ : sum)
    for (j = 0; j < M; j++)
      sum += grid[i][j];
    sums[i] = sum;
  }
  EXPECT(sums[N - 1], (N - 1) * (M + 1) + M * (M - 1) / 2);
  // Each thread has its own `j` and `sum`, though no clause says so.
#pragma acc parallel loop
  for (i = N - 1; i >= 0; i--) {
    sum = 0;
    for (j = 0; j < M; j++)
      sum += grid[i][j];
    sums[i] -= sum;
  }
  EXPECT(total(sums, N), N * (N - 1) / 2);
}

static void reductions(int bins) {
  int sum = 5, least = 1000, gangs = 0, all = 1, counts[4] = {0}, *more = filled(bins, 0);
  double most = 0;
#pragma acc parallel reduction(+ : sum) reduction(max : most)
  {
#pragma acc loop gang
    for (int i = 0; i < N; i++) {
      sum++;
#pragma acc loop worker
      for (int j = 0; j < M; j++)
        sum += 2, most = fmax(most, grid[i][j]);
    }
  }
#pragma acc parallel
  {
    int first = 3;
    first += 4;
#pragma acc loop reduction(min : least) reduction(&& : all) reduction(+ : counts)
    for (int i = first; i < N; i++)
      least = i < least ? i : least, all = all && i, counts[i % 4]++;
  }
  // Each gang has its own `step`.
  int step = 0;
#pragma acc parallel num_gangs(2) reduction(+ : gangs)
  gangs += ++step;
#pragma acc parallel loop reduction(+ : more[ : bins])
  for (int i = 0; i < N; i++)
    more[i % bins]++;
  EXPECT(sum + most, 5 + N + 2 * N * M + N + M - 2);
  EXPECT(least + all + gangs + total(counts, 4) + more[0], 7 + 1 + 2 + N - 7 + N / bins);
}

static void privates(int length) {
  int *work = filled(length, 1), fixed[M];
#pragma acc parallel loop gang firstprivate(work[1 : length - 1]) private(fixed)
  for (int i = 0; i < N; i++) {
    work[1] = i;
#pragma acc loop vector
    for (int j = 0; j < M; j++)
      fixed[j] = work[1] + work[2];
    sums[i] = fixed[0] + fixed[M - 1];
  }
  EXPECT(total(sums, N) + work[1], N * (N + 1) + 1);
#pragma acc parallel loop private(work[ : 3])
  for (int i = 0; i < N; i++) {
#pragma acc loop seq private(length)
    for (int k = 0; k < 3; k++)
      work[k] = length = i + k;
    sums[i] = work[2] + length;
  }
  EXPECT(sums[10] + work[2], 12 + length + 1);
}

static void unmapped_counter(void) {
  enum { PLACES = 5000 };
  int next = 0, taken[PLACES] = {0};
#pragma acc parallel loop vector num_gangs(1)
  for (int i = 0; i < PLACES; i++) {
    int place;
#pragma acc atomic capture
    place = next++;
    taken[place] = 1;
  }
  EXPECT(taken[PLACES - 1] + next, 1);
}

static void atomics(void) {
  int next = 0, count = 0, *order = filled(N, 0);
#pragma acc parallel loop copy(next, count, order[ : N])
  for (int i = 0; i < N; i++) {
    int own;
#pragma acc cache(sums[i : 1])
#pragma acc atomic capture
    own = next++;
#pragma acc atomic
    count += 2;
    order[own] = i;
  }
  EXPECT(total(order, N) + next + count, N * (N - 1) / 2 + 3 * N);
}

static void routines(int is_host) {
  factor = 3;
#pragma acc update device(factor)
#pragma acc parallel loop
  for (int i = 0; i < N; i++)
    sums[i] = scaled(row_sum(grid[i], 100));
#pragma acc parallel
  increment(sums, N);
  EXPECT(sums[2], 3 * (200 + 4950) + 1);
#pragma acc serial
  sums[0] = on_host();
  EXPECT(sums[0] + on_host() + row_sum(grid[0], 3), !is_host + 3);
}

// Each loop of such a region ends before the next starts, and one that could only race keeps its order.
static void steps(void) {
  int t, i, a[N] = {1}, b[N] = {0};
#pragma acc parallel
  for (t = 0; t < 10; t++) {
#pragma acc loop
    for (i = 0; i < N; i++)
      b[(i + 31) % N] = a[i];
#pragma acc loop
    for (i = 0; i < N; i++)
      a[i] = b[i];
  }
  EXPECT(a[310 % N], 1);
#pragma acc parallel loop
  for (i = 0; i < N; i++)
#pragma acc loop
    for (t = 0; t < M; t++)
      a[i] += 2;
  EXPECT(total(a, N), 2 * N * M + 1);
}

int main(int count, char **arguments) {
  EXPECT(acc_get_device_type() == acc_device_host, count > 1);
  levels();
  reductions(3);
  privates(10);
  atomics();
  unmapped_counter();
  routines(count > 1);
  steps();
}
