// RUN: %host %s --berth-memory=managed | FileCheck %s
// RUN: %host %s -DUNIFIED | FileCheck %s
// RUN: %host %s | not grep __berth_exchange
#include <stdlib.h>
#include <string.h>

#ifdef UNIFIED
#pragma omp requires unified_shared_memory
#endif

// CHECK: [[PLAIN:%.*]] = {{.*}} @malloc(i64 {{.*}}%bytes)
// CHECK: @__berth_exchange(ptr {{.*}}@malloc, ptr {{.*}}[[PLAIN]], i64 %bytes, i64 1)
// CHECK: @__berth_exchange_contents(
// CHECK: @__berth_exchange(ptr {{.*}}, i64 %bytes, i64 64)
// CHECK: @strdup(
// CHECK-NOT: call {{.*}} @__berth_exchange
void allocate(void **out, size_t bytes, char *text) {
  out[0] = malloc(bytes);
  out[1] = calloc(bytes, 2);
  out[2] = aligned_alloc(64, bytes);
  out[3] = strdup(text);
#pragma omp target
  ;
}
