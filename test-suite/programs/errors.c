// RUN: %build %cc -O2 %s -o %t
// RUN: %run not env BERTH_CPU_MEMORY=1G %t huge 2>&1 | FileCheck %s --check-prefix=HUGE
// RUN: %run not %t negative 2>&1 | FileCheck %s --check-prefix=NEGATIVE
// RUN: %run not %t extend 2>&1 | FileCheck %s --check-prefix=EXTEND
// RUN: %run not %t present 2>&1 | FileCheck %s --check-prefix=PRESENT
// RUN: %run not %t device 2>&1 | FileCheck %s --check-prefix=DEVICE
// RUN: %run not env BERTH_PIN_LIMIT=lots %t none 2>&1 | FileCheck %s --check-prefix=LIMIT
// RUN: %run not env BERTH_DISABLE=pins %t none 2>&1 | FileCheck %s --check-prefix=NAME
// RUN: %run not env BERTH_DISABLE=spmd %t none 2>&1 | FileCheck %s --check-prefix=LATE
// RUN: %run not env BERTH_REPORT=%t.missing/x.json %t none 2>&1 | FileCheck %s --check-prefix=REPORT
// LIMIT: berth: error: BERTH_PIN_LIMIT=lots: expected a size
// NAME: no optimisation is called 'pins'
// LATE: use --berth-disable=spmd
// REPORT: bytes_to_device
// REPORT: berth: error: BERTH_REPORT: cannot write {{.*}}x.json
#include <stdio.h>
#include <string.h>

int main(int argc, char **argv) {
  char data[16] = {0}, *a = data;
  long length = strcmp(argv[1], "huge") ? -3 : 1L << 42;
  puts("before");
  if (!strcmp(argv[1], "huge") || !strcmp(argv[1], "negative")) {
    // HUGE: before
    // HUGE: berth: error: {{.*}}errors.c:[[#@LINE+2]]: cannot map 'a[:length]' {{.*}} out of device memory
    // NEGATIVE: cannot map 'a[:length]' (-3 bytes {{.*}} its length is negative
#pragma omp target enter data map(alloc : a[ : length])
  } else if (!strcmp(argv[1], "extend")) {
#pragma omp target data map(a[ : 8])
    // EXTEND: errors.c:[[#@LINE+1]]: {{.*}}cannot map 'a[4:8]' {{.*}} extends the 8 bytes
#pragma omp target map(a[4 : 8])
    a[4] = 1;
  } else if (!strcmp(argv[1], "present")) {
    // PRESENT: errors.c:[[#@LINE+1]]: 'data' {{.*}} is not on the device
#pragma omp target update to(present : data)
  } else {
    // DEVICE: errors.c:[[#@LINE+1]]: there is no device 99
#pragma omp target map(data) device(strcmp(argv[1], "device") ? 0 : 99)
    data[0] = 1;
  }
}
