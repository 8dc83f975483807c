// REQUIRES: nvidia
// RUN: %build %cc -O2 %s -o %t
// RUN: %build berth-cc -O2 -fopenmp --offload-arch=sm_75 %s -o %t.old
// RUN: %run not %t 2>&1 | FileCheck %s --check-prefix=FAULT
// RUN: %run not %t.old 2>&1 | FileCheck %s --check-prefix=FAULT
// RUN: %run not env CUDA_VISIBLE_DEVICES=-1 %t 2>&1 | FileCheck %s --check-prefix=HIDDEN
// FAULT: berth: error: {{.*}}kernel main:[[#@LINE+5]]: it failed on the device{{.*}}illegal memory access
// HIDDEN: mandatory, but there is no device

int main(void) {
  int *nowhere = (int *)64;
#pragma omp target
  *nowhere = 1;
}
