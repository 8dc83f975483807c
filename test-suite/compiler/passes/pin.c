// RUN: %host %s | FileCheck %s
// RUN: %host %s -O0 | FileCheck %s
// RUN: %host %s %remarks | FileCheck %s --check-prefix=REMARK
// RUN: %host %s --berth-disable=pin | not grep __berth_pin
#include <omp.h>
#include <stdlib.h>

enum { N = 1 << 20 };
void use(void *);

float moved[N], untouched[N], *pointer;
const float immutable[N] = {1};

// CHECK-LABEL: define {{.*}} @heap(
// CHECK: @__berth_pin_malloc(i64 {{.*}}, ptr {{.*}}@malloc)
// CHECK: @calloc(
// CHECK-NEXT: @__berth_pin_heap(
// CHECK: @realloc(
// CHECK-NEXT: @__berth_pin_heap(
// CHECK: @aligned_alloc(
// CHECK-NEXT: @__berth_pin_heap(
// CHECK: @posix_memalign(
// CHECK: @__berth_pin_heap(
// REMARK-DAG: pin.c:[[#@LINE+2]]:{{.*}} this malloc is pinned
void heap(void *old, long n) {
  char *a = malloc(n), *b = calloc(n, 1), *c = realloc(old, n), *d = aligned_alloc(64, n), *e;
  if (posix_memalign((void **)&e, 64, n))
    return;
#pragma omp target enter data map(to : a[ : n], b[1 : n - 1], c[ : n])
#pragma omp target update from(d[ : n])
  omp_target_memcpy(old, e, n, 0, 0, 0, 1);
}

// CHECK-LABEL: define {{.*}} @left_alone(
// CHECK-NOT: __berth_pin
// CHECK-COUNT-4: call {{.*}} @malloc(
// CHECK-NOT: __berth_pin
// REMARK-DAG: this malloc is not pinned: its 100 bytes
void left_alone(long n) {
  float local[N], small_local[10];
  char *host_only = malloc(n), *device_only = malloc(n), *small = malloc(100), *named = malloc(n);
  use(host_only), use(local), use(untouched);
#pragma omp target map(alloc : device_only[ : n]) map(small[ : 100], small_local) map(to : immutable)
  named[0] = device_only[0] + small[0] + small_local[0] + immutable[n];
}

// CHECK-LABEL: define {{.*}} @allocate_for_later(
// CHECK: @__berth_pin_malloc(
void allocate_for_later(long n) { pointer = malloc(n); }

void later(long n) {
#pragma omp target update to(pointer[ : n], moved)
}

// CHECK-LABEL: define {{.*}} @local(
// CHECK: call void @__berth_pin_stack(ptr {{.*}}%array, i64 4194304)
// CHECK: call void @__berth_unpin_stack_below(
// REMARK-DAG: the local array 'array' is pinned
void local(void) {
  float array[N];
#pragma omp target update from(array)
  use(array);
}

// CHECK-LABEL: define {{.*}} @berth.pin_globals(
// CHECK: call void @__berth_pin_global(ptr {{.*}}@moved, i64 4194304)
// CHECK-NOT: @__berth_pin_global
// CHECK: ret
// CHECK-LABEL: define {{.*}} @berth.unpin_globals(
// CHECK: call void @__berth_unpin(ptr {{.*}}@moved)
// REMARK-DAG: the global array 'moved' is pinned
