// RUN: %host %s -fno-vectorize -fno-unroll-loops | FileCheck %s
// RUN: %host %s --berth-disable=keep | not grep __berth_checks
// RUN: %host %s -O0 | not grep __berth_checks
// RUN: %host %s %remarks | grep 'goes back' | FileCheck %s --check-prefix=WHY --implicit-check-not=goes

// A file with no offloading has checks too, and needs no runtime.
// RUN: berth-cc -O2 -c %s -o %t.o && llvm-nm --undefined-only %t.o | not grep berth
// RUN: llvm-readelf --notes %t.o | grep Berth
#include <math.h>
#include <stdio.h>

#define LAUNCH _Pragma("omp target map(a[:n])") a[0]++
void elsewhere(void);

// CHECK-LABEL: define {{.*}} @no_launch({{.*}} prefix
// CHECK: load atomic ptr, ptr @__berth_checks
// CHECK: %check.access.{{.*}}, i32 0, ptr {{.*}}, i64 8)
// CHECK-NOT: %check.
// CHECK: ret
int no_launch(int *a) { return a[1] + a[2]; }

// CHECK-LABEL: define {{.*}} @private_memory(
// CHECK-NOT: load atomic
// CHECK: ret
int private_memory(int i, int j) {
  static int own[100];
  own[i] = j;
  return own[j];
}

// CHECK-LABEL: define {{.*}} @element(
// CHECK: @__berth_target_kernel(
// CHECK: {{^}}omp_offload.cont:
// CHECK: %check.access.{{.*}}, i32 0, ptr {{.*}}, i64 4)
// CHECK: %check.return.
int element(int *a, int n) {
  LAUNCH;
  return a[3];
}

// CHECK-LABEL: define {{.*}} @bounded_loop(
// CHECK: %check.strided.{{.*}}, i32 2, ptr {{.*}}, i64 4, i64 4,
// CHECK: {{^}}for.body:
// CHECK-NOT: %check.
// CHECK: br i1
void bounded_loop(int *a, int n) {
  for (int i = 0; i < n; i++)
    a[i] = i;
}

// CHECK-LABEL: define {{.*}} @conditional_loop(
// CHECK: %check.strided.{{.*}}, i32 1, ptr {{.*}}, i64 4, i64 4,
void conditional_loop(int *a, int n) {
  for (int i = 0; i < n; i++)
    if (i % 3)
      a[i] = i;
}

// CHECK-LABEL: define {{.*}} @unbounded_loop(
// CHECK-DAG: %check.access.
// CHECK-DAG: {{^}}{{.*}}.unchecked:
int unbounded_loop(int *a, int n) {
  while (n > 0)
    n = a[n];
  return n;
}

// Another thread may make work pending at each barrier, so no check is made ahead of one.
// CHECK-LABEL: define {{.*}} @loop_with_barrier(
// CHECK-NOT: {{%check.strided.|unchecked}}
// CHECK: %check.release.
void loop_with_barrier(int *a, int *flag, int n) {
  for (int i = 0; i < n; i++)
    a[i] = __atomic_exchange_n(flag, i, __ATOMIC_ACQ_REL);
}

static __attribute__((noinline)) int local(int *a, int n) { return a[n] * a[2 * n]; }

// CHECK-LABEL: define {{.*}} @calls(
// CHECK-NOT: %check.
// CHECK: call {{.*}} @local(
// CHECK: %check.provider.{{.*}}, i32 0, ptr {{.*}}@printf)
// CHECK: %check.stdout.
// CHECK: @PLT{{.*}}(ptr {{.*}}@elsewhere)
// CHECK: %check.library.
// CHECK: load atomic {{.*}}@__berth_watch
// CHECK: %check.expose.
// CHECK: call {{.*}}@elsewhere(
// CHECK: %check.exposed.
// CHECK: %check.call.{{.*}}, ptr %{{[a-z0-9]+}}, i32 0)
// CHECK-NOT: %check.expose
// CHECK: ret void
void calls(int *a, int n, void (*pointer)(void)) {
  printf("%d\n", local(a, n));
  elsewhere();
  pointer();
}

// CHECK-LABEL: define {{.*}} @library_in_loop(
// CHECK: %check.provider.{{.*}}, i32 0, ptr {{.*}}@cosh)
// CHECK: %check.strided.
// CHECK: {{^}}for.body:
// CHECK-NOT: %check.
// CHECK: br i1
void library_in_loop(int *a, int n) {
  for (int i = 0; i < n; i++)
    a[i] = cosh(i);
}

// CHECK-LABEL: define {{.*}} @other_prototype(
// CHECK-NOT: %check.provider.
// CHECK: %check.library.
void other_prototype(int *a) {
  void srand48(int *);
  srand48(a);
}

// CHECK-LABEL: define {{.*}} @assembly(
// CHECK: %check.flush.
void assembly(int *a, int n) {
  LAUNCH;
  // WHY: host-checks.c:[[#@LINE+1]]:{{.*}} goes back to the host here, because inline assembly may touch any memory
  __asm__ volatile("" ::: "memory");
}

// CHECK-LABEL: define {{.*}} @unoptimised(
// CHECK-NOT: prefix
// CHECK-NOT: %check.
// CHECK: ret
__attribute__((optnone, noinline)) int unoptimised(int *a) { return *a; }
