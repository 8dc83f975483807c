// Lifted loops on arrays of constant length, on mapped memory, and on rows that are slices of one block.
//
// RUN: %build %cc --berth-auto -O2 %s -o %t
// RUN: %run %lifted %t %t.data | FileCheck %s
// RUN: %build %cc --berth-auto -O2 -DPROTECTS %s -o %t.protects
// RUN: %run %lifted %t.protects %t.data | FileCheck %s --check-prefix=PROTECTS
// PROTECTS: 0 0 9 c_mapped:

#define _GNU_SOURCE
#include "Inputs/show.h"
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#define APART __attribute__((noinline)) static
enum { PAGE = 4096, IN_PAGE = PAGE / sizeof(double), ROWS = 3000 };

// The table of slices goes up as it is, and then only what changes in it.
// CHECK: 48040 0 0 rows at e_slices

// CHECK-LABEL: host region
// CHECK-NEXT: 1 0 0 a_constant_length:
APART void a_constant_length(double *a) {
  const int lanes = 4;
#pragma omp parallel for
  for (int i = 0; i < 100; i += lanes) {
    double part[lanes];
    for (int k = 0; k < lanes; k++)
      part[k] = a[i + k];
    for (int k = 0; k < lanes; k++)
      a[i + k] = part[(int)part[k] % lanes];
  }
}

// CHECK-NEXT: 0 0 1 b_stale_array:
// CHECK-NEXT: because an iteration may use the 'vla
APART void b_stale_array(double *a) {
  const int lanes = 4;
#pragma omp parallel
  {
    double part[lanes];
    for (int k = 0; k < lanes; k++)
      part[k] = 0;
#pragma omp for
    for (int i = 0; i < 100; i++)
      a[i] += part[i % lanes]++;
  }
}

// CHECK-NEXT: 3 0 5 c_mapped:
// CHECK-NEXT: 5 because 'w' points to memory of unknown extent
APART void c_mapped(const double *w, int n) {
  double sum = 0;
#pragma omp parallel for reduction(+ : sum)
  for (int i = 0; i < n; i++)
    sum += w[i * 7 % n];
  SHOW_NUMBER(sum);
}

// CHECK-NEXT: 1 0 0 d_written:
APART void d_written(double *w) {
#pragma omp parallel for
  for (int i = 0; i < IN_PAGE; i++)
    w[i] += i;
}

// CHECK-NEXT: 5 0 0 e_slices:
APART void e_slices(double **rows, const int *lengths, double *sums) {
#pragma omp parallel for
  for (int i = 0; i < ROWS; i++)
    for (int k = 0; rows[i] && k < lengths[i]; k++)
      sums[i] += rows[i][k] += 1;
}

// One array goes on in the next mapping.
// CHECK: 0 0 1 f_across:
// CHECK-NEXT: because 'from' points to memory of unknown extent
APART void f_across(const double *from, const int *places, double *sums) {
#pragma omp parallel for
  for (int i = 0; i < 2; i++)
    sums[i] = from[places[i]];
}

static double *map(void *at, int pages, int access, int kind, int file) {
  return mmap(at, pages * PAGE, access, kind | (file < 0 ? MAP_ANONYMOUS : 0), file, 0);
}

static void mappings(const char *path) {
  const int both = PROT_READ | PROT_WRITE, file = open(path, O_RDWR | O_CREAT | O_TRUNC, 0600);
  if (write(file, numbers(100, 3), 800) != 800)
    exit(1);
  // The second page is past the file's end.
  c_mapped(map(NULL, 2, PROT_READ, MAP_PRIVATE, file), 100);
  c_mapped(map(NULL, 1, PROT_READ, MAP_SHARED, file), 100);
  const double *cut = ftruncate(file, 3 * PAGE) ? NULL : map(NULL, 3, PROT_READ, MAP_PRIVATE, file);
  c_mapped(ftruncate(file, PAGE) ? NULL : cut, 100);
  double *pages = map(NULL, 3, both, MAP_PRIVATE, -1);
  d_written(pages);
  c_mapped(pages, 3 * IN_PAGE);
  c_mapped(map(pages, 3, both, MAP_PRIVATE | MAP_FIXED, -1), IN_PAGE);
  pages[3] = 5;
  c_mapped(pages, IN_PAGE);
#ifdef PROTECTS
  mprotect(pages + 2 * IN_PAGE, PAGE, PROT_NONE);
  c_mapped(pages, IN_PAGE);
#endif
  pages = map(NULL, 2, both, MAP_PRIVATE, -1);
  c_mapped(pages, IN_PAGE);
  munmap(pages + IN_PAGE, PAGE);
  c_mapped(pages, IN_PAGE);
  munmap(pages = map(NULL, 2, both, MAP_PRIVATE, -1), 2 * PAGE);
  map(pages, 1, both, MAP_PRIVATE | MAP_FIXED_NOREPLACE, -1)[1] = 3;
  map(pages + IN_PAGE, 1, both, MAP_PRIVATE | MAP_FIXED_NOREPLACE, -1)[1] = 4;
  double sums[2];
  static int places[] = {1, IN_PAGE + 1};
  f_across(pages, places, sums);
  SHOW(sums, 2);
}

static void slices(void) {
  double **rows = malloc(ROWS * sizeof *rows), *sums = numbers(ROWS, 1), *block = NULL;
  int *lengths = malloc(ROWS * sizeof *lengths);
  for (int round = 0; round < 2; round++) {
    free(block);
    block = numbers((4 + round) * ROWS, round);
    for (int i = 0; i < ROWS; i++)
      rows[i] = i % 50 ? block + 4 * i : NULL, lengths[i] = i % 5;
    e_slices(rows, lengths, sums);
    double *first = rows[1];
    rows[1] = rows[7], rows[7] = first;
    e_slices(rows, lengths, sums);
    SHOW(block, 4 * ROWS);
  }
  rows[3] = numbers(4, 9);
  e_slices(rows, lengths, sums);
  SHOW(rows[3], 4);
  SHOW(sums, ROWS);
}

int main(int argc, char **argv) {
  double *a = numbers(100, 1);
  a_constant_length(a);
  b_stale_array(a);
  SHOW(a, 100);
  mappings(argv[1]);
  slices();
}
