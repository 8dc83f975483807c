// Under --berth-auto a kernel's pointer may lie before or past its block, and within another.
// REQUIRES: nvidia
// RUN: %build %nvcc --berth-auto -O2 %s -o %t -lcudart -s
// RUN: %run %t
// RUN: %run env BERTH_DISABLE=all %t
//
// Where its accesses do not show the block, the program stops.
// RUN: %run not %t indexed 2>&1 | FileCheck %s
// CHECK: a host pointer points into the array that it is used for
#include "Inputs/device.h"

enum { N = 256 };

struct Vector {
  long low;
  int *cells;
};

__global__ void add(int *cells, long low) { cells[low + thread()] += 1; }
__global__ void add_in(Vector vector) { vector.cells[vector.low + thread()] += 1; }

__global__ void add_at(int *cells, const int *places) { cells[places[thread()]] += 1; }

int main(int count, char **) {
  int *before = new int[N](), *block = new int[N](), *after = new int[N](), added = 0;
  for (long low : {0L, 1L, 100L, -N - 20L, block - before, block - after}) {
    add<<<N / 64, 64>>>(block - low, low);
    add_in<<<N / 64, 64>>>({low, block - low});
    EXPECT(count_other(block, N, added += 2), 0);
    EXPECT(count_other(before, N, 0) + count_other(after, N, 0), 0);
  }
  int low = count > 1 ? block - before : 0, places[N];
  for (int i = 0; i < N; i++)
    places[i] = low + N - 1 - i;
  add_at<<<N / 64, 64>>>(block - low, places);
  EXPECT(count_other(block, N, added + 1), 0);
}
