// RUN: %host %s | FileCheck %s
#include <vector>

extern "C" {
void use(void *);

// CHECK-LABEL: define {{.*}} @vectors(
// CHECK: [[MOVED:%.*]] = {{.*}} @_Znwm(
// CHECK: @__berth_pin_heap(ptr {{.*}}[[MOVED]])
// CHECK: @_Znwm(
// CHECK-NOT: __berth_pin
void vectors(long n) {
  std::vector<float> moved(n), host_only(n);
  float *data = moved.data();
  use(host_only.data());
#pragma omp target update to(data[ : n])
}

// The pin also ends when `use` throws.
// CHECK-LABEL: define {{.*}} @throws(
// CHECK: @__berth_pin_stack(
// CHECK: invoke void @use(
// CHECK: landingpad
// CHECK: @__berth_unpin_stack_below(
// CHECK-NEXT: resume
void throws() {
  float array[1 << 20];
#pragma omp target update from(array)
  use(array);
}
}
