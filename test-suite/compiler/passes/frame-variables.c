// RUN: %device %s -emit-llvm | FileCheck %s

#pragma omp declare target
__attribute__((noinline)) static void fill(int *values, int n) {
  for (int i = 0; i < n; i++)
    values[i] = i * n;
}

// CHECK-LABEL: define {{.*}} @starts_no_region(
// CHECK: alloca
// CHECK-NOT: @malloc
// CHECK: ret
int starts_no_region(int n) {
  int values[100], *all = &values[0];
  fill((int *)&values, n);
  return all[n / 2];
}

// CHECK-LABEL: define {{.*}} @too_large_for_a_frame(
// CHECK: @malloc
int too_large_for_a_frame(int n) {
  int values[100000];
  fill((int *)&values, n);
  return values[n / 2];
}
#pragma omp end declare target
