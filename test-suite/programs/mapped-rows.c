// Rows that a loop maps one by one come from the pool, and go up and down in batches.
//
// RUN: %build %cc -O2 %s -o %t
// RUN: %run %report %t 2>&1 | FileCheck %s
// CHECK: copies_batched {{[34][0-9][0-9][0-9]$}}
// CHECK: peak_mapped_bytes 16{{[01][0-9][0-9][0-9][0-9]$}}
// CHECK: peak_device_bytes 2097152

#include "Inputs/check.h"

enum { ROWS = 2000, WIDTH = 100 };

int main(void) {
  double **rows = malloc(ROWS * sizeof *rows);
  for (int i = 0; i < ROWS; i++)
    rows[i] = calloc(WIDTH, sizeof **rows), rows[i][3] = i;
#pragma omp target enter data map(to : rows[ : ROWS])
  for (int i = 0; i < ROWS; i++) {
#pragma omp target enter data map(to : rows[i][ : WIDTH])
  }
#pragma omp target teams distribute parallel for collapse(2)
  for (int i = 0; i < ROWS; i++)
    for (int j = 0; j < WIDTH; j++)
      rows[i][j] += j;
  for (int i = 0; i < ROWS; i++) {
#pragma omp target exit data map(from : rows[i][ : WIDTH])
  }
#pragma omp target exit data map(release : rows[ : ROWS])
  __asm__ volatile("" ::: "memory");
  for (int i = 0; i < ROWS; i++)
    EXPECT(rows[i][3] + rows[i][WIDTH - 1], i + WIDTH + 2);
}
