// A lifted loop finds its data on the heap, on the stack and in globals, of any file, and behind tables
// of rows and structures.
//
// RUN: %build %cc --berth-auto -O2 %s %S/Inputs/lifted-arrays.c -o %t
// RUN: %build %cc --berth-auto -O0 %s %S/Inputs/lifted-arrays.c -o %t.debug
// RUN: %build %cc --berth-auto -O2 -flto %s %S/Inputs/lifted-arrays.c -o %t.lto
// RUN: %run %lifted %t | FileCheck %s --implicit-check-not=because
// RUN: %run %lifted %t.debug | FileCheck %s --implicit-check-not=because
// RUN: %run %lifted %t.lto | FileCheck %s --implicit-check-not=because
// RUN: %run %lifted BERTH_KEEP_LIMIT=0 %t | FileCheck %s --implicit-check-not=because
// CHECK: device both host region

#include "Inputs/show.h"
#include <string.h>

extern double other_global[500];
double *other_heap(int n), *other_static(void);
void with_other_stack(void (*use)(double *, int), int n);

static double before[300], after[300];
static const int weights[5] = {3, 1, 4, 1, 5};
static int scale = 2;

// Its footprint is known, and then it is not.
static void change(double *a, int n) {
#pragma omp parallel for
  for (int i = 0; i < n; i++)
    a[i] += i * scale + weights[i % 5];
#pragma omp parallel for
  for (int i = 0; i < n; i++)
    a[i * 7 % n] += 1;
  SHOW(a, n);
}

__attribute__((noinline)) static void back_from(double *end, int n) {
#pragma omp parallel for
  for (int i = 1; i <= n; i++)
    end[-i] += i;
}

__attribute__((noinline)) static void add(double *to, const double *from, int n) {
#pragma omp parallel for
  for (int i = 0; i < n; i++)
    to[i] += from[i];
}

__attribute__((noinline)) static void add_if_given(double *to, const double *from, int count) {
#pragma omp parallel for
  for (int i = 0; i < 100; i++) {
    to[i] += from != NULL;
    for (int k = 0; k < count; k++)
      to[i] += from[k];
  }
}

static void flat(void) {
  change(other_heap(500), 500);
  change(other_static(), 500);
  change(other_global, 500);
  with_other_stack(change, 100);
  change(before, 300);
  change(after, 300);
  back_from(before + 300, 300);
  back_from(after + 300, 300);
  SHOW(before, 300);
  SHOW(after, 300);

  double *a = numbers(1001, 1);
  change(a + 900, 101);
  back_from(a + 1001, 500);
  add(a, a + 500, 400);
  add(a, a, 1001);
  add_if_given(a, NULL, 0);
  add_if_given(a, before, 0);
  add_if_given(a, before, 9);
  a[17] = -1;
  add(a + 3, a + 600, 300);
  a = realloc(a, 3000 * sizeof *a);
  memset(a + 1001, 0, 1999 * sizeof *a);
  change(a, 3000);
  free(a);
  change(numbers(3000, 2), 3000);
}

// A row's first element is its length.
static void change_rows(double **rows, int n) {
#pragma omp parallel for
  for (int i = 0; i < n; i++)
    for (int j = 1; rows[i] && j < rows[i][0]; j++)
      rows[i][j] = rows[i][j] * 2 + i - j;
}

static void copy_rows(double **to, double **from, int n, int m) {
#pragma omp parallel for collapse(2)
  for (int i = 0; i < n; i++)
    for (int j = 1; j < m; j++)
      to[i][j] = from[i][j] + from[(i + 1) % n][j - 1];
}

static void show_rows(double **rows, int n) {
  for (int i = 0; i < n; i += 3)
    if (rows[i])
      SHOW(rows[i], rows[i][0]);
}

static double *row(int length, int seed) {
  double *one = numbers(length, seed);
  one[0] = length;
  return one;
}

static void tables(void) {
  enum { N = 40, M = 21 };
  double **jagged = malloc(N * sizeof *jagged), **repeated = malloc(N * sizeof *repeated);
  double **slices = malloc(N * sizeof *slices), *block = numbers(N * M, 3);
  double **joined = malloc(N * sizeof *joined + N * M * sizeof **joined);
  double *on_stack[N], stack_rows[N][M];
  for (int i = 0; i < N; i++) {
    jagged[i] = i % 7 == 3 ? NULL : row(i == 9 ? 40000 : 1 + i * 5, i);
    repeated[i] = i < 3 ? row(M, i) : repeated[i % 3];
    slices[i] = block + (N - 1 - i) * M;
    joined[i] = (double *)(joined + N) + i * M;
    on_stack[i] = stack_rows[i];
    for (int j = 0; j < M; j++)
      slices[i][j] = joined[i][j] = on_stack[i][j] = j ? i + j : M;
  }
  double **copy = memcpy(malloc(N * sizeof *copy), joined, N * sizeof *copy);
  for (int step = 0; step < 5; step++) {
    change_rows(jagged, N);
    copy_rows(slices, repeated, N, M);
    copy_rows(joined, slices, N, M);
    copy_rows(on_stack, joined, N, M);
    change_rows(joined, N);
    double *swapped = jagged[step];
    jagged[step] = jagged[step + 20], jagged[step + 20] = swapped;
    swapped = slices[step];
    slices[step] = row(M, step), repeated[step] = repeated[step + 1];
    free(jagged[30]);
    jagged[30] = row(5 + 20 * step, step);
    SHOW_NUMBER(swapped[4] + joined[step][2]++);
  }
#pragma omp parallel for
  for (int i = 0; i < N / 2; i++)
    if (jagged[2 * i] && jagged[i] && jagged[i][0] > 1)
      jagged[i][1] += 1;
  SHOW_NUMBER(memcmp(copy, joined, N * sizeof *copy));
  double **all[] = {jagged, repeated, slices, joined, on_stack};
  for (int k = 0; k < 5; k++)
    show_rows(all[k], N);
}

static void three_levels(int n) {
  double ***cube = malloc(n * sizeof *cube);
  for (int i = 0; i < n; i++) {
    cube[i] = malloc(n * sizeof **cube);
    for (int j = 0; j < n; j++)
      cube[i][j] = row(n, i + j);
  }
  for (int k = 1; k < 4; k++) {
#pragma omp parallel for
    for (int i = 1; i < n; i++)
      for (int j = 0; j < n; j++)
        cube[i][j][k] += cube[0][j][k] + cube[0][0][k + 1] * cube[i][j][k + 1];
  }
  for (int i = 0; i < n; i++)
    show_rows(cube[i], n);
}

typedef struct {
  const char *name;
  int length;
  double *values, own[3];
  float *weights;
  FILE *log;
} Series;

typedef struct {
  int count;
  Series *all, *copies;
  double totals[20];
} Study;

static void structures(Study *study) {
#pragma omp parallel for
  for (int i = 0; i < study->count; i++) {
    Series *one = &study->all[i];
    for (int j = 0; j < one->length; j++)
      one->own[j % 3] += one->values[j] *= one->weights[j];
    study->totals[i] = one->own[0];
  }
  Series *from = study->all, *to = study->copies;
#pragma omp parallel for
  for (int i = 0; i < study->count; i++)
    to[i] = from[study->count - 1 - i];
}

int main(void) {
  flat();
  tables();
  three_levels(9);

  Study study = {20, calloc(20, sizeof(Series)), calloc(20, sizeof(Series))};
  for (int i = 0; i < 20; i++) {
    study.all[i] = (Series){"series", i, numbers(i, i), {0}, malloc(i * sizeof(float)), stdout};
    for (int j = 0; j < i; j++)
      study.all[i].weights[j] = j;
  }
  structures(&study);
  SHOW(study.totals, 20);
  for (int i = 0; i < 20; i++) {
    fputs(study.copies[i].name, study.copies[i].log);
    SHOW(study.copies[i].values, study.copies[i].length);
  }
}
