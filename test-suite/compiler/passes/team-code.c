// RUN: %device %s %remarks | FileCheck %s --check-prefix=REMARK
// RUN: %device %s -emit-llvm -Xclang -disable-llvm-passes > %t.ll
// RUN: %opt -passes=berth-flatten,berth-team-code,berth-frame-variables,berth-parallel-calls,verify %t.ll | FileCheck %s
// RUN: %opt -passes=berth-early,verify %t.ll | FileCheck %s --check-prefix=STATE

#define KERNEL _Pragma("omp target teams distribute") for (int team = 0; team < n; team++)
#define REGION _Pragma("omp parallel for") for (int i = 0; i < 64; i++)

// A combined construct needs no barrier, no guard and no state in memory.
// CHECK-LABEL: define {{.*}}_combined_l{{[0-9]+}}(
// CHECK: @__berth_start_spmd(
// CHECK-NOT: {{__berth_block_barrier|__berth_is_leader}}
// CHECK: @__kmpc_target_deinit(
// STATE-LABEL: define {{.*}}_combined_l{{[0-9]+}}(
// STATE-NOT: {{__berth_publish|__berth_thread}}
// STATE: ret void
void combined(float *a, int n) {
#pragma omp target teams distribute parallel for
  for (int i = 0; i < n; i++)
    a[i] = 0;
}

// CHECK-LABEL: define {{.*}}_guarded_l{{[0-9]+}}(
// CHECK: @__berth_start_spmd(
// CHECK: @__berth_parallel(
// CHECK: @__berth_block_barrier(
// CHECK: @__berth_is_leader(
// CHECK: store float
// REMARK-DAG: guarded:{{.*}} every thread runs the team's code
// REMARK-DAG: guarded:{{.*}} 'tile' (256 bytes) is in shared memory
// REMARK-DAG: guarded:{{.*}} 'large' (400000 bytes) is in global memory
void guarded(float *a, int n) {
  KERNEL {
    float tile[64], large[100000];
    REGION tile[i] = large[i] = team;
    a[team] = tile[n % 64] + large[n];
  }
}

#pragma omp declare target
void unseen(int *);

// The variable is on the heap only where workers may need it.
// CHECK-DAG: @__berth_frame_or_heap(
void may_fork(void) {
  int local;
  unseen(&local);
}
#pragma omp end declare target

// CHECK-DAG: @__berth_start_workers(
// STATE-LABEL: define {{.*}}_hidden_region_l{{[0-9]+}}(
// STATE: @__berth_publish(
// REMARK-DAG: hidden_region:{{.*}} a main thread hands out the parallel regions, because this call may start
void hidden_region(int *a, int n) { KERNEL unseen(a); }
