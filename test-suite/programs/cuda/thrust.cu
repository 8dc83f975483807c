// A library of templates gets the same treatment, and takes mapped pointers too.
// REQUIRES: nvidia
// RUN: %build %nvcc -O2 %s -o %t -lcudart -s
// RUN: %run %t
#include "Inputs/device.h"
#include <thrust/execution_policy.h>
#include <thrust/scan.h>

enum { N = 1 << 20 };

int main() {
  int *ones = new int[N], *sums = new int[N];
  fill(ones, N, 1);
#pragma memcuda map(ones, N * sizeof(int), sums, N * sizeof(int))
#pragma memcuda update(ones)
  thrust::inclusive_scan(thrust::device, ones, ones + N, sums);
#pragma memcuda update(sums)
  EXPECT(sums[N - 1], N);
}
