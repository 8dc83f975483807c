// RUN: %device %s -emit-llvm | FileCheck %s
// RUN: not %device %s -DALIKE 2>&1 | FileCheck %s --check-prefix=ALIKE

// CHECK: store i32 7,
void rows(int n, int a[n][n]) {
#pragma omp target
  a[1][1] = 7;
}

#ifdef ALIKE
// ALIKE: their names are too alike to restore them
void alike(int n, int a[n][n], int a1[n][n]) {
#pragma omp target
  a[1][1] = a1[1][1];
}
#endif
