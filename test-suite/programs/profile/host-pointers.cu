// A launch with host pointers is on the timeline, with the copies that Berth makes for it.
// REQUIRES: nvidia, llvm22
// RUN: %build %nvcc --berth-auto -O2 %s -o %t -lcudart -s
// RUN: %run env BERTH_REPORT=%t.json berth profile -o %t.html -- %t
// RUN: %run %events %t.trace.json %t.json | FileCheck %s
// RUN: %run env BERTH_REPORT=%t.json BERTH_DISABLE=all berth profile -o %t.html -- %t
// RUN: %run %events %t.trace.json %t.json | FileCheck %s
#include "../cuda/Inputs/device.h"

enum { N = 1 << 20 };

__global__ void increment(int *values) { values[thread()]++; }

int main() {
  int *counts = (int *)calloc(N, sizeof(int));
  // CHECK-DAG: GPU 0 | upload counts at {{.*}}pointers.cu:[[#@LINE+3]] | {{.*}} 4194304 bytes
  // CHECK-DAG: GPU 0 | increment{{.*}} | at={{.*}}pointers.cu:[[#@LINE+2]] {{.*}} | 1 events
  // CHECK-DAG: GPU 0 | download counts at {{.*}}pointers.cu:[[#@LINE+1]] |
  increment<<<N / 256, 256>>>(counts);
  OK(cudaDeviceSynchronize());
  EXPECT(count_other(counts, N, 1), 0);
}
