; REQUIRES: llvm22
; RUN: %opt -passes=berth-team-code,verify %s | FileCheck %s
target triple = "nvptx64-nvidia-cuda"

%configuration = type { i8, i8, i8, i32, i32, i32, i32, i32, i32 }
@environment = constant { %configuration } { %configuration { i8 0, i8 0, i8 1, i32 1, i32 128, i32 0, i32 0, i32 0, i32 0 } }

declare i32 @__kmpc_target_init(ptr, ptr)
declare void @__kmpc_parallel_60(ptr, i32, i32, i32, i32, ptr, ptr, ptr, i64, i32)
declare void @elsewhere()

define internal void @region(ptr %global, ptr %bound) {
  ret void
}

; Every thread runs the team's code, and one makes its store.
; CHECK-LABEL: define {{.*}}_guarded_l1(
; CHECK: @__berth_start_spmd
; CHECK: @__berth_is_leader
; CHECK: store i32 1
; CHECK: @__berth_block_barrier
; CHECK: @__kmpc_parallel
define weak_odr ptx_kernel void @__omp_offloading_0_0_guarded_l1(ptr %launch, ptr %out) {
  %thread = call i32 @__kmpc_target_init(ptr @environment, ptr %launch)
  store i32 1, ptr %out
  call void @__kmpc_parallel_60(ptr null, i32 0, i32 1, i32 -1, i32 -1, ptr @region, ptr null, ptr null, i64 0, i32 0)
  ret void
}

; The callee may start a region.
; CHECK-LABEL: define {{.*}}_hidden_l2(
; CHECK: @__berth_start_workers
define weak_odr ptx_kernel void @__omp_offloading_0_0_hidden_l2(ptr %launch, ptr %out) {
  %thread = call i32 @__kmpc_target_init(ptr @environment, ptr %launch)
  call void @elsewhere()
  call void @__kmpc_parallel_60(ptr null, i32 0, i32 1, i32 -1, i32 -1, ptr @region, ptr null, ptr null, i64 0, i32 0)
  ret void
}

!llvm.module.flags = !{!0}
!0 = !{i32 7, !"openmp-device", i32 51}
