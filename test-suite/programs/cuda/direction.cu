// An update goes to the host exactly when a kernel has really written the block.
// REQUIRES: nvidia
// RUN: %build %stock -O2 -DWITHOUT_BERTH -c %S/Inputs/hidden.cu -o %t.o
// RUN: %build %nvcc -O2 %s %S/Inputs/hidden.cu %t.o -o %t -lcudart -s
// RUN: %run %report %t 2>&1 | FileCheck %s
// RUN: %run not %t unknown 2>&1 | FileCheck %s --check-prefix=UNKNOWN
// RUN: %build %nvcc -O0 -g %s %S/Inputs/hidden.cu %t.o -o %t.O0 -lcudart -s
// RUN: %run %t.O0
// RUN: %build %nvcc -O3 --berth-disable=all %s %S/Inputs/hidden.cu %t.o -o %t.off -lcudart -s
// RUN: %run %t.off
#include "Inputs/device.h"

enum { N = 64 };

__global__ void of_other_file(int *to, int where, int value);
__global__ void of_plain_clang(int *to, int where, int value);

__global__ void below(int *to, int count) {
  if (thread() < count)
    to[thread()] = 1;
}

__global__ void at(int *to, int where) {
  if (thread() == where)
    to[thread()] = 1;
}

__global__ void if_negative(int *to) {
  if (to[thread()] < 0)
    to[thread()] = 1;
}

__global__ void unchanged(int *to) { to[thread()] = to[thread()]; }

__global__ void either(int *a, int *b, const int *which) { (*which ? a : b)[thread()] = 0; }

__global__ void counted(int *to, const int *count) {
  for (int i = 0; i < *count; i++)
    atomicAdd(to, 0);
}

__global__ void cleared(int *to, int bytes) { memset(to, 0, bytes); }

__global__ void through_integer(int *to, const int *count) {
  if (*count)
    *(int *)((size_t)to + 4) = 0;
}

__global__ void sine(int *to, const int *count) {
  float rest;
  if (*count)
    sincosf(0, (float *)to, &rest);
}

__device__ __noinline__ void recur(int *to, int depth) {
  if (depth == 1)
    *to = 0;
  else if (depth > 1)
    recur(to, depth - 1), recur(to + 1, depth - 2);
}

__global__ void recursive(int *to, int depth) { recur(to, depth); }

__device__ int *kept;
__global__ void keep(int *pointer) { kept = pointer; }
__global__ void through_kept(bool writes) {
  if (writes)
    *kept = 0;
}

int block[N], other[N], numbers[2] = {0, 1}, *zero = numbers, *one = numbers + 1;

// The host's last element is 7 after the launch. An update to the host takes that away.
#define EXPECT_WRITES(writes, ...)                                                                 \
  fill(block, N, 0);                                                                               \
  _Pragma("memcuda remap(block)");                                                                 \
  _Pragma("memcuda update(block)");                                                                \
  __VA_ARGS__;                                                                                     \
  block[N - 1] = 7;                                                                                \
  _Pragma("memcuda update(block)");                                                                \
  EXPECT(block[N - 1] != 7, writes)

int main(int arguments, char **) {
#pragma memcuda map(block, other, numbers)
#pragma memcuda update(other, numbers)
  EXPECT_WRITES(true, below<<<1, N>>>(block, 1));
  EXPECT_WRITES(false, below<<<1, N>>>(block, 0));
  EXPECT_WRITES(false, below<<<0, N>>>(block, 1); cudaGetLastError());
  EXPECT_WRITES(true, at<<<2, N / 2>>>(block, 5));
  EXPECT_WRITES(false, at<<<2, N / 2>>>(block, N));
  EXPECT_WRITES(true, at<<<1, N>>>(block, 5); at<<<1, N>>>(block, N));
  EXPECT_WRITES(false, if_negative<<<1, N>>>(block));
  EXPECT_WRITES(true, unchanged<<<1, N>>>(block));
  EXPECT_WRITES(true, either<<<1, N>>>(block, other, one));
  EXPECT_WRITES(false, either<<<1, N>>>(block, other, zero));
  EXPECT_WRITES(true, counted<<<1, N>>>(block, one));
  EXPECT_WRITES(false, counted<<<1, N>>>(block, zero));
  EXPECT_WRITES(true, cleared<<<1, 1>>>(block, 4));
  EXPECT_WRITES(false, cleared<<<1, 1>>>(block, 0));
  EXPECT_WRITES(true, through_integer<<<1, 1>>>(block, one));
  EXPECT_WRITES(false, through_integer<<<1, 1>>>(block, zero));
  EXPECT_WRITES(true, sine<<<1, 1>>>(block, one));
  EXPECT_WRITES(false, sine<<<1, 1>>>(block, zero));
  EXPECT_WRITES(true, of_other_file<<<1, 1>>>(block, 1, 0));
  EXPECT_WRITES(false, of_other_file<<<1, 1>>>(block, 0, 0));
  EXPECT_WRITES(true, recursive<<<1, 1>>>(block, 5));
  EXPECT_WRITES(false, recursive<<<1, 1>>>(block, 0));
  EXPECT_WRITES(true, keep<<<1, 1>>>(block); through_kept<<<1, 1>>>(true));
  EXPECT_WRITES(false, keep<<<1, 1>>>(block); through_kept<<<1, 1>>>(false));

  // A comparison finds a change. Where there is none, it can only tell if the host has none either.
  EXPECT_WRITES(true, of_plain_clang<<<1, 1>>>(block, 1, 1));
  of_plain_clang<<<1, 1>>>(block, 0, 1);
#pragma memcuda update(block)
  if (arguments > 1) {
    // UNKNOWN: direction.cu:[[@LINE+1]]: cannot tell which way to update 'block' {{.*}} may have stored the values that were there
    EXPECT_WRITES(true, of_plain_clang<<<1, 1>>>(block, 1, 0));
  }

  // A fresh block may be the memory of the last, with the same result in it.
  for (int round = 0; round < 3; round++) {
    block[1] = 0;
#pragma memcuda remap(block)
    of_plain_clang<<<1, 1>>>(block, 1, 1);
#pragma memcuda update(block)
    EXPECT(block[1], 1);
  }
}

// A proof spares the launch its watcher.
// CHECK:      2 0 0 0 0 below:
// CHECK-NEXT:   1 fell back: it has to tell which blocks it writes
// CHECK:      1 0 0 0 0 unchanged:
// CHECK-NOT:  fell back
