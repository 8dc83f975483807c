// What the host pass does to copies and launches.
// RUN: %launches %s | FileCheck %s --check-prefixes=CHECK,PLAIN
// RUN: %launches %s -DDIRECTIVES | FileCheck %s --check-prefix=DIRECTIVES
// RUN: %launches %s --berth-auto | FileCheck %s --check-prefixes=CHECK,AUTO
// RUN: %launches %s --berth-disable=pin | FileCheck %s --check-prefix=OFF
// OFF-NOT: __berth_pin

extern "C" {
void use(void *);
__global__ void elsewhere(float *);
__global__ void here(float *to, int *total) { *to = *total; }
float global[1 << 20];

// The pin of a local array also ends when `use` throws.
// CHECK-LABEL: define {{.*}} @copies(
// CHECK-DAG: @__berth_pin_stack(
// CHECK-DAG: @__berth_pin_malloc(
// CHECK: @malloc(
// CHECK: landingpad
// CHECK: @__berth_unpin_stack_below(
void copies(float *device, long bytes) {
  float local[1 << 18], *moved = (float *)malloc(bytes);
  cudaMemcpy(device, local, sizeof local, cudaMemcpyHostToDevice);
  cudaMemcpyAsync(moved, device, bytes, cudaMemcpyDeviceToHost);
  cudaMemcpy(device, global, sizeof global, cudaMemcpyDefault);
  use(malloc(bytes));
}

// Only a launch that may take host pointers is deferred.
// CHECK-LABEL: define {{.*}} @launches(
// PLAIN-NOT: __berth_{{pin|deferred|local}}
// PLAIN: @cudaLaunchKernel(
// AUTO: @__berth_local(ptr {{.*}}%total, i64 4)
// AUTO-NOT: @__berth_local(
// AUTO: @__berth_pin_malloc(
// AUTO-NOT: @__berth_local(
// AUTO: @__berth_deferred_cudaLaunchKernel(
// AUTO: @__berth_pin_heap(
// DIRECTIVES-LABEL: define {{.*}} @launches(
// DIRECTIVES: @__berth_deferred_memcuda_update(
// DIRECTIVES: @__berth_deferred_cudaLaunchKernel(
// DIRECTIVES: %check.library
// DIRECTIVES: @cudaMemset(
void launches(long bytes) {
  int total = 0;
  float *array = (float *)malloc(bytes);
#ifdef DIRECTIVES
#pragma memcuda update(array)
#endif
  here<<<1, 1>>>(array, &total);
  cudaMemset(0, 0, 0);
  elsewhere<<<1, 1>>>((float *)calloc(bytes, 1));
}
}

// CHECK: @__berth_pin_global(ptr {{.*}}@global,
