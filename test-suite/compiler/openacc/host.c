// Data clauses are deferred and pinned as OpenMP's are, and a plain kernel has its clauses as its own.
// RUN: %acc %s | FileCheck %s
#include <stdlib.h>

// CHECK-LABEL: define {{.*}} @region(
// CHECK: @__berth_pin_malloc(
// CHECK: @__berth_deferred_acc_data(
// CHECK-NOT: %check.flush.
// CHECK: @__berth_target_kernel(
// CHECK-DAG: %check.wait.
// CHECK-DAG: @__berth_deferred_acc_data(
float *region(int n) {
  float *a = malloc(n * sizeof *a);
#pragma acc data copyout(a[ : n])
  {
#pragma acc parallel loop async
    for (int i = 0; i < n; i++)
      a[i] = i;
#pragma acc wait
  }
  return a;
}

// CHECK-LABEL: define {{.*}} @plain(
// CHECK-NOT: acc_data
// CHECK: ret void
void plain(float *a, int n) {
#pragma acc parallel loop copy(a[ : n])
  for (int i = 0; i < n; i++)
    a[i]++;
}

// Only elements that are sure to be used are copied with no clause.
// CHECK-LABEL: define {{.*}} @sure(
// CHECK: @__berth_deferred_acc_data(
void sure(float *a, int n) {
#pragma acc parallel loop
  for (int i = 0; i < n; i++)
    a[i]++;
}

// CHECK-LABEL: define {{.*}} @guarded(
// CHECK-NOT: acc_data
// CHECK: ret void
void guarded(float *a, int n) {
#pragma acc parallel loop
  for (int i = 0; i < n; i++)
    if (i > 0)
      a[i - 1]++;
}
