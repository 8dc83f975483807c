// Arrays of pointers to rows are packed, in every data clause and in update.
// RUN: %build %acc -O2 %s -o %t -s
// RUN: %run %t
// RUN: %run %report %t separate 2>&1 | FileCheck %s
// CHECK: copies {{[1-6]$}}
// CHECK: peak_mapped_bytes 40{{[0-7][0-9][0-9][0-9]$}}
#include "Inputs/arrays.h"

enum { N = 100, M = 1000 };

static int **separate(void) {
  int **a = malloc(N * sizeof *a);
  for (int i = N - 1; i >= 0; i--)
    a[i] = filled(M, i), filled(50, 0);
  return a;
}

static int **sliced(int **a, int *block) {
  for (int i = 0; i < N; i++) {
    a[i] = block + i * M;
    for (int j = 0; j < M; j++)
      a[i][j] = i;
  }
  return a;
}

static void check(int **a) {
  int *first = a[0];
#pragma acc data copy(a[ : N][ : M])
  {
#pragma acc kernels
    for (int i = 0; i < N; i++)
      for (int j = 0; j < M; j++)
        a[i][j] += j;
#pragma acc update self(a[2 : 3][10 : 5])
    EXPECT(a[2][9] + a[2][10] + a[4][14] + a[4][15] + a[5][10], 2 + 12 + 18 + 4 + 5);
    EXPECT(IS_PRESENT(a[7], M), 1);
  }
  EXPECT((a[0] == first) + a[N - 1][M - 1] + IS_PRESENT(a[7], 1) + IS_PRESENT(a, 1), N + M - 1);
}

static void unstructured(int **a) {
#pragma acc enter data create(a[5 : 10][100 : 50])
#pragma acc update device(a[5 : 10][100 : 50])
#pragma acc update device(a[6][100 : 50])
#pragma acc parallel loop copy(a[5 : 10][100 : 50])
  for (int i = 5; i < 15; i++)
    a[i][100] = -a[i][149];
  EXPECT(a[5][100], 5);
#pragma acc exit data copyout(a[5 : 10][100 : 50])
  EXPECT(a[5][100] + a[14][100] + a[14][99] + IS_PRESENT(a + 5, 1), -5);
}

// Rows that are null stay so, and one that comes twice makes a kernels loop keep its order.
static void odd(void) {
  int *row = filled(4, 1), *a[N], *holes[3] = {NULL, row, NULL}, nulls = 0;
  for (int i = 0; i < N; i++)
    a[i] = row;
#pragma acc kernels copy(a[ : N][ : 4])
  for (int i = 0; i < N; i++)
    a[i][0] = a[i][0] * 3 % 1001;
  EXPECT(row[0], 991);
#pragma acc parallel loop copyin(holes[ : 3][ : 4]) reduction(+ : nulls)
  for (int i = 0; i < 3; i++)
    nulls += !holes[i];
  EXPECT(nulls, 2);
}

static void deeper(void) {
  int ***a = malloc(3 * sizeof *a);
  for (int k = 0; k < 3; k++)
    a[k] = separate();
#pragma acc parallel loop collapse(3) copyout(zero : a[ : 3][ : N][ : M])
  for (int k = 0; k < 3; k++)
    for (int i = 0; i < N; i++)
      for (int j = 0; j < M; j++)
        a[k][i][j] += k + i + j;
  EXPECT(a[2][N - 1][M - 1] + a[0][1][0], N + M + 1);
}

int main(int count, char **arguments) {
  (void)arguments;
  check(separate());
  if (count > 1)
    return 0;
  check(sliced(malloc(N * sizeof(int *)), filled(N * M, 0)));
  int **one = malloc(N * sizeof *one + N * M * sizeof **one);
  check(sliced(one, (int *)(one + N)));
  // Its rows are present before its table is.
  int *block = filled(N * M, 0), **a = sliced(malloc(N * sizeof *a), block);
#pragma acc data copy(block[ : N * M])
#pragma acc parallel loop copyin(a[ : N][ : M])
  for (int i = 0; i < N; i++)
    a[i][1] = -i;
  EXPECT(block[3 * M + 1], -3);
  unstructured(separate());
  odd();
  deeper();
}
