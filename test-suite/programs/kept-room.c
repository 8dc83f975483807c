// Kept copies stay within their limit, and give way when the device is full.
// RUN: %build %cc -O2 %s -o %t
// RUN: %run %report %t 2>&1 | FileCheck %s --check-prefix=ALL
// RUN: %run %report BERTH_KEEP_LIMIT=10M %t 2>&1 | FileCheck %s --check-prefix=LIMITED
// RUN: %run env BERTH_CPU_MEMORY=14M BERTH_KEEP_LIMIT=1G %t
// ALL: peak_mapped_bytes 40{{[0-9]{6}$}}
// LIMITED: peak_mapped_bytes 12{{[0-9]{6}$}}
#define N 1000000
#include "Inputs/kernels.h"

int main(void) {
  int *arrays[10];
  for (int i = 0; i < 10; i++)
    arrays[i] = zeros();
  for (int round = 0; round < 2; round++)
    for (int i = 0; i < 10; i++)
      add(arrays[i], i);
  for (int i = 0; i < 10; i++)
    EXPECT(total(arrays[i]), 2 * i * N);
  add(arrays[0], 1), add(arrays[1], 1);
  void *own = omp_target_alloc(10 << 20, 0);
  EXPECT(own != 0 && arrays[1][5] == 3, 1);
}
