// RUN: %host %s -fno-vectorize -fno-unroll-loops | FileCheck %s
// RUN: %host %s --berth-disable=keep | not grep __berth_check_
// RUN: %host %s -O0 | not grep __berth_check_
// RUN: %host %s %remarks | FileCheck %s --check-prefix=WHY
// RUN: %host %s %remarks | grep -E "'(sin|printf)'" | count 1
#include <math.h>
#include <stdio.h>

#define LAUNCH _Pragma("omp target map(a[:n])") a[0]++
void unseen(void);

// CHECK-LABEL: define {{.*}} @no_launch(
// CHECK-NOT: __berth
// CHECK: ret
__attribute__((noinline)) int no_launch(int *a) { return a[1]; }

// CHECK-LABEL: define {{.*}} @element(
// CHECK-NOT: @__berth_check
// CHECK: @__berth_target_kernel(
// CHECK: @__berth_check_access(ptr {{.*}}, i32 0, ptr {{.*}}, i64 4)
// CHECK: @__berth_check_flush(
// WHY-DAG: defer.c:[[#@LINE+4]]:{{.*}} because 'element' may return to code that is not in sight
int element(int *a, int n) {
  a[2] = 1;
  LAUNCH;
  return a[3];
}

// CHECK-LABEL: define {{.*}} @bounded_loop(
// CHECK: @__berth_check_sweep(ptr {{.*}}, i32 2, ptr {{.*}}, i64 4, i64 4,
// CHECK: {{^}}for.body:
// CHECK-NOT: @__berth
// CHECK: br i1
void bounded_loop(int *a, int n) {
  LAUNCH;
  for (int i = 0; i < n; i++)
    a[i] = i;
}

// CHECK-LABEL: define {{.*}} @conditional_loop(
// CHECK: @__berth_check_sweep(ptr {{.*}}, i32 1, ptr {{.*}}, i64 4, i64 4,
void conditional_loop(int *a, int n) {
  LAUNCH;
  for (int i = 0; i < n; i++)
    if (i % 3)
      a[i] = i;
}

// CHECK-LABEL: define {{.*}} @unbounded_loop(
// CHECK-DAG: @__berth_check_access(
// CHECK-DAG: {{^}}{{.*}}.settled:
int unbounded_loop(int *a, int n) {
  LAUNCH;
  while (n > 0)
    n = a[n];
  return n;
}

// CHECK-LABEL: define {{.*}} @calls(
// CHECK: @no_launch.berth
// CHECK: @__berth_check_provider(ptr {{.*}}, i32 0, ptr {{.*}}@printf)
// CHECK: @__berth_check_stdout(
void calls(int *a, int n) {
  LAUNCH;
  printf("%f\n", sin(no_launch(a)));
}

// CHECK-LABEL: define {{.*}} @library_in_loop(
// CHECK: @__berth_check_provider(ptr {{.*}}, i32 0, ptr {{.*}}@cosh)
// CHECK: @__berth_check_sweep(
// CHECK: {{^}}for.body:
// CHECK-NOT: @__berth
// CHECK: br i1
void library_in_loop(int *a, int n) {
  LAUNCH;
  for (int i = 0; i < n; i++)
    a[i] = cosh(i);
}

// CHECK-LABEL: define {{.*}} @other_prototype(
// WHY-DAG: defer.c:[[#@LINE+4]]:{{.*}} because 'srand48' may touch any memory
void other_prototype(int *a, int n) {
  void srand48(int *);
  LAUNCH;
  srand48(a);
}

// CHECK-LABEL: define {{.*}} @refusals(
// CHECK-COUNT-6: @__berth_check_flush(
void refusals(int *a, int n, void (*pointer)(void)) {
  LAUNCH;
  // WHY-DAG: defer.c:[[#@LINE+1]]:{{.*}} goes back to the host here, because 'unseen' may touch any memory
  unseen();
  LAUNCH;
  // WHY-DAG: defer.c:[[#@LINE+1]]:{{.*}} because a call through a pointer may touch any memory
  pointer();
  LAUNCH;
  // WHY-DAG: defer.c:[[#@LINE+1]]:{{.*}} because inline assembly may touch any memory
  __asm__ volatile("" ::: "memory");
  LAUNCH;
  // WHY-DAG: defer.c:[[#@LINE+1]]:{{.*}} because an atomic or volatile access may tell another thread
  __atomic_store_n(a, 1, __ATOMIC_RELEASE);
  LAUNCH;
  // WHY-DAG: defer.c:[[#@LINE+1]]:{{.*}} because 'printf' may touch any memory
  printf("%n", a);
  LAUNCH;
  // WHY-DAG: defer.c:[[#@LINE+1]]:{{.*}} because OpenMP may run other threads here
#pragma omp parallel
  unseen();
}
