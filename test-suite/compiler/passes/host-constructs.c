// The corrections to teams on the host, and the choice of a thread for a `nowait` construct.
// RUN: %host %s -fno-inline | FileCheck %s
// RUN: %host %s | FileCheck %s --check-prefix=DEFERRED
// RUN: %host %s -O0 | FileCheck %s --check-prefix=EAGER
// RUN: %host %s --berth-disable=keep | FileCheck %s --check-prefix=EAGER
// DEFERRED: call i32 @__berth_needs_helper(i64 -1, ptr {{.*}}region_id, i32 1)
// EAGER: call i32 @__berth_needs_helper(i64 -1, ptr {{.*}}region_id, i32 0)

// CHECK-LABEL: define {{.*}} @unsized(
// CHECK: @__kmpc_push_num_teams({{.*}}, i32 0, i32 0)
// CHECK: @__kmpc_fork_teams(
// CHECK-LABEL: define {{.*}} @unsized.omp_outlined(
// CHECK: @omp_get_num_teams()
// CHECK: @__kmpc_reduce
void unsized(int sum) {
#pragma omp teams reduction(+ : sum)
  sum++;
}

// CHECK-LABEL: define {{.*}} @sized(
// CHECK: @__kmpc_push_num_teams({{.*}}, i32 3, i32 0)
// CHECK-NOT: @__kmpc_push_num_teams(
// CHECK: @__kmpc_fork_teams(
void sized(int *a) {
#pragma omp teams num_teams(3)
  *a = 1;
}

// CHECK-LABEL: define {{.*}} @no_teams.omp_outlined(
// CHECK-NOT: @omp_get_num_teams
// CHECK: @__kmpc_reduce
void no_teams(int sum) {
#pragma omp parallel reduction(+ : sum)
  sum++;
}

// CHECK-LABEL: define {{.*}} @host_task(
// CHECK-NOT: @__berth_needs_helper
// CHECK: @__kmpc_omp_task(
void host_task(int *a) {
#pragma omp task
  *a = 1;
}

void target_task(int *a) {
#pragma omp target map(a[ : 1]) nowait
  *a = 1;
}
