// Each mistake stops the program, with its item and its line.
// RUN: %build %acc -O2 %s -o %t -s
// RUN: %run sh -c 'for n in 0 1 2 3 4 5 6 7; do not %t $n 2>&1 || exit; done' | FileCheck %s
// RUN: %run not env ACC_DEVICE_TYPE=abacus %t 0 2>&1 | FileCheck %s --check-prefix=TYPE
// RUN: %run not env ACC_DEVICE_NUM=70 %t 0 2>&1 | FileCheck %s --check-prefix=NUMBER
// TYPE: ACC_DEVICE_TYPE=abacus: 'abacus' is not nvidia
// NUMBER: there is no device 70
#include "Inputs/arrays.h"

int main(int count, char **arguments) {
  int *a = filled(100, 0), *b = filled(100, 0), *rows[] = {a, b}, array[4];
#pragma acc enter data copyin(a[ : 50])
  switch (atoi(arguments[1])) {
  case 0:
    // CHECK: errors.c:[[@LINE+1]]: 'b[:4]' (16 bytes at {{.*}}) is not present
#pragma acc update self(b[ : 4])
    break;
  case 1:
    // CHECK: errors.c:[[@LINE+1]]: {{.*}}'b[0:4]' (16 bytes at {{.*}} is not on the device
#pragma acc serial present(b[ : 4])
    b[0] = 0;
    break;
  case 2:
    // CHECK: errors.c:[[@LINE+1]]: 'a[:100]' (400 bytes at {{.*}}) is only partly present
#pragma acc enter data copyin(a[ : 100])
    break;
  case 3:
    // CHECK: errors.c:[[@LINE+1]]: 'b[:1 - count]' ({{.*}}) has a negative length
#pragma acc enter data copyin(b[ : 1 - count])
    break;
  case 4:
    // CHECK: errors.c:[[@LINE+1]]: 'rows[:2][:10]' ({{.*}}) is not present
#pragma acc update device(rows[ : 2][ : 10])
    break;
  case 5:
    // CHECK: errors.c:[[@LINE+1]]: {{.*}}'array' {{.*}} is not on the device
#pragma acc serial default(present)
    array[0] = 0;
    break;
  case 6:
    // CHECK: errors.c:[[@LINE+1]]: 'b' ({{.*}}) is not present
#pragma acc host_data use_device(b)
    a = b;
    break;
  case 7:
    // CHECK: acc_unmap_data: {{.*}} is not from acc_map_data
    acc_unmap_data(a);
  }
}
