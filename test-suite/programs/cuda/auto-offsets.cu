// Under --berth-auto a kernel's pointer may lie before or past its block, and within another.
// REQUIRES: gpu
// RUN: %build %nvcc --berth-auto -O2 %s -o %t -lcudart -s
// RUN: %run %t
// RUN: %run env BERTH_DISABLE=all %t
#include "Inputs/device.h"

enum { N = 256 };

struct Vector {
  long low;
  int *cells;
};

__global__ void add(int *cells, long low) { cells[low + thread()] += 1; }
__global__ void add_in(Vector vector) { vector.cells[vector.low + thread()] += 1; }

int main() {
  int *before = new int[N](), *block = new int[N](), *after = new int[N](), added = 0;
  for (long low : {0L, 1L, 100L, -N - 20L, block - before, block - after}) {
    add<<<N / 64, 64>>>(block - low, low);
    add_in<<<N / 64, 64>>>({low, block - low});
    EXPECT(count_other(block, N, added += 2), 0);
    EXPECT(count_other(before, N, 0) + count_other(after, N, 0), 0);
  }
}
