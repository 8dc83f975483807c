// A `target update` moves exactly the elements of its sections, whatever their strides and shapes, and
// a clause with an iterator has an item for each of its values.
// RUN: %build %cxx -O2 -fopenmp-version=52 -Wall -Wextra -Wshadow -Werror -Wno-vla %s -o %t
// RUN: %run %t
// RUN: %build %cc -O0 -g -x c -fopenmp-version=52 -Wall -Wextra -Werror %s -o %t.c
// RUN: %run %t.c
#include "Inputs/check.h"
#include <string.h>

enum { SIZE = 120 };
struct Point {
  int x, y, z;
};
struct Holder {
  int before[20], grid[10][10];
};
static union {
  int flat[SIZE], cube[4][5][6];
  struct Point points[40];
  struct Holder holder;
} host;
static int expected[SIZE], one = 1, two = 2, three = 3;

static void start(void) {
  int *all = host.flat;
  memset(all, 0, sizeof host), memset(expected, 0, sizeof expected);
#pragma omp target
  for (int i = 0; i < SIZE; i++)
    all[i] = 1;
}

static void mark(int first, int count, int step) {
  for (int i = 0; i < count; i++)
    expected[first + i * step] = 1;
}

#define COMPARE() EXPECT(memcmp(host.flat, expected, sizeof expected), 0)

static void strides(int rows, int columns) {
  int *p = host.flat, (*cube)[5][6] = host.cube;
  typedef int Row[columns];
  Row *varying = (Row *)p;
  struct Point *points = host.points;
  struct Holder *holder = &host.holder;
  start();
#pragma omp target update from(p[one : 5 : three], p[100 : 2], p[50 : 0 : two]) if (one)
#pragma omp target update from(p[60 : 5 : two]) if (target update : !one)
  mark(1, 5, 3), mark(100, 2, 1);
  COMPARE();
  start();
#pragma omp target update from(cube[1 : 2 : two][1 ::two][one ? 2 : 0 : 2 : three])
  mark(38, 2, 3), mark(50, 2, 3), mark(98, 2, 3), mark(110, 2, 3);
  COMPARE();
  start();
#pragma omp target update from(cube[0 : two][ : ][ : ], cube[2 : 2][1][4], cube[3][3 : two][ : two])
  mark(0, 60, 1), mark(70, 2, 30), mark(108, 2, 1), mark(114, 2, 1);
  COMPARE();
  start();
#pragma omp target update from(varying[0 : rows][0 : two], varying[rows : 2][ : ]) nowait
#pragma omp taskwait
  mark(0, rows, columns), mark(1, rows, columns), mark(rows * columns, 2 * columns, 1);
  COMPARE();
  start();
#pragma omp target update from(holder->grid[ : : three][2 : 2 : 5], points[1 : 2 : two].y)
  mark(22, 4, 30), mark(27, 4, 30), mark(4, 2, 6);
  COMPARE();
  start();
#pragma omp target update from(present, iterator(i = 0 : 3, long j = 4 : 0 : -2) : p[10 * i + j])
  mark(2, 3, 10), mark(4, 3, 10);
  COMPARE();
  start();
#pragma omp target update to(p[two : 4 : three]) depend(out : p[0])
#pragma omp target update from(iterator(int *q = p : p + SIZE : 40) : q[0 : 40])
  mark(0, SIZE, 1), expected[2] = expected[5] = expected[8] = expected[11] = 0;
  COMPARE();
}

struct Vector {
  int length, *data;
};
#pragma omp declare mapper(struct Vector vector) map(vector, vector.data[ : vector.length])

static void mappers(void) {
  int data[4] = {0};
  struct Vector all[4] = {{1, data}, {1, data + 1}, {1, data + 2}, {1, data + 3}};
#pragma omp target data map(to : all[ : 4])
  {
#pragma omp target map(alloc : all[ : 4])
    for (int i = 0; i < 4; i++)
      all[i].data[0] = 1;
#pragma omp target update from(all[1 : 2 : two])
    EXPECT(data[0] + data[2] + 10 * (data[1] + data[3]), 20);
  }
}

static void rows_of_pointers(int count) {
  int **rows = (int **)malloc(count * sizeof *rows), sum = 0, spread[8] = {0};
  for (int i = 0; i < count; i++)
    rows[i] = (int *)calloc(i + 1, sizeof **rows);
#pragma omp target enter data map(to : rows[ : count]) map(iterator(i = 0 : count), to : rows[i][ : i + 1])
#pragma omp target
  for (int i = 0; i < count; i++)
    rows[i][i] = i, rows[i][0] += 100;
#pragma omp target update from(rows[1 : 2 : two][0 : 1])
  EXPECT(rows[1][0] + rows[2][0] + rows[3][0] + rows[3][3], 200);
#pragma omp target exit data map(iterator(i = 0 : count), from : rows[i][ : i + 1]) map(release : rows[ : count])
  EXPECT(rows[4][4] + omp_target_is_present(rows[4], 0) + omp_target_is_present(rows, 0), 4);

#pragma omp target data map(to : rows[ : count]) map(iterator(i = 0 : count), tofrom : rows[i][ : i + 1])
#pragma omp target
  rows[2][1] = 7;
#pragma omp target map(to : rows[ : count]) map(iterator(i = 0 : count), to : rows[i][ : i + 1]) map(sum)
  sum = rows[2][1]++ + rows[4][4];
  EXPECT(sum + rows[2][1] + omp_target_is_present(rows[2], 0), 18);
#pragma omp target map(iterator(i = 0 : 8 : 2), from : spread[i])
  for (int i = 0; i < 7; i++)
    spread[i] = 1;
  EXPECT(spread[0] + spread[6] + 10 * spread[1], 2);
}

#ifdef __cplusplus
template <class Element, int Step> struct Field {
  Element *values;
  void fetch(int count) {
#pragma omp target update from(values[1 : count : Step], this->values[50 : count : Step * two])
  }
};
#endif

int main(void) {
  int *all = host.flat;
#pragma omp target data map(alloc : all[ : SIZE])
  {
    strides(3, 7);
#ifdef __cplusplus
    start();
    Field<int, 3>{all}.fetch(4);
    mark(1, 4, 3), mark(50, 4, 6);
    COMPARE();
#endif
  }
  (void)all, mappers(), rows_of_pointers(5);
}
