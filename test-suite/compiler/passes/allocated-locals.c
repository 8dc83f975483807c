// RUN: %device %s -emit-llvm -Xclang -disable-llvm-passes \
// RUN:   | %opt -passes=berth-allocated-locals,verify | FileCheck %s
#include <omp.h>

// CHECK-LABEL: define {{.*}}in_constant
// CHECK: [[HOME:%.*]] = call {{.*}}@__kmpc_alloc_shared(i64 4)
// CHECK: store i32 {{.*}}, ptr [[HOME]]
// CHECK: @__kmpc_free_shared(ptr [[HOME]], i64 4)
void in_constant(int *out, int given) {
#pragma omp target allocate(omp_const_mem_alloc : given) firstprivate(given)                       \
    uses_allocators(omp_const_mem_alloc)
  *out = given;
}

// CHECK-LABEL: define {{.*}}for_the_team
// CHECK-NOT: @__kmpc_alloc_shared
// CHECK: store i32 {{.*}}addrspace(3)
void for_the_team(int *out, int given) {
#pragma omp target allocate(omp_pteam_mem_alloc : given) firstprivate(given)                       \
    uses_allocators(omp_pteam_mem_alloc)
  *out = given;
}
