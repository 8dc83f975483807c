// Freed device memory is reused, stays within its limit, and makes way when the device is full.
// RUN: %build %cc -O2 %s -o %t
// RUN: %run %report %t 2>&1 | FileCheck %s --check-prefix=KEPT
// RUN: %run %report BERTH_KEEP_LIMIT=0 %t 2>&1 | FileCheck %s --check-prefix=FREED
// RUN: %run %report BERTH_DISABLE=pool %t 2>&1 | FileCheck %s --check-prefix=FREED
// RUN: %run %report BERTH_KEEP_LIMIT=1G BERTH_CPU_MEMORY=17M %t 2>&1 | FileCheck %s --check-prefix=%if nvidia %{KEPT%} %else %{FREED%}
// KEPT: peak_mapped_bytes 16777216
// KEPT: peak_device_bytes 25166336
// FREED: peak_device_bytes 16777472

static char data[16 << 20];

int main(void) {
  for (int round = 0; round < 10; round++) {
#pragma omp target data map(alloc : data[ : (round % 2 + 1) << 23])
    {
    }
  }
}
