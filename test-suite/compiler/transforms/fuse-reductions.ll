; REQUIRES: llvm22
; RUN: %opt -passes=berth-team-code,verify %s | FileCheck %s
target triple = "nvptx64-nvidia-cuda"

%configuration = type { i8, i8, i8, i32, i32, i32, i32, i32, i32 }
@environment = constant { %configuration } { %configuration { i8 0, i8 0, i8 2, i32 1, i32 128, i32 0, i32 0, i32 4, i32 0 } }

declare i32 @__kmpc_target_init(ptr, ptr)
declare void @__kmpc_parallel_60(ptr, i32, i32, i32, i32, ptr, ptr, ptr, i64, i32)
declare i32 @__kmpc_nvptx_parallel_reduce_nowait_v2(ptr, i64, ptr, ptr, ptr)
declare i32 @__kmpc_nvptx_teams_reduce_nowait_v2(ptr, ptr, i32, i64, ptr, ptr, ptr, ptr, ptr, ptr, ptr)

define internal void @add(ptr %into, ptr %from) {
  %own = load ptr, ptr %into
  %old = load i32, ptr %own
  %new = add i32 %old, 3
  store i32 %new, ptr %own
  ret void
}

define internal void @shuffle_and_add(ptr %list) {
  call void @add(ptr %list, ptr %list)
  ret void
}

define internal void @multiply(ptr %into, ptr %from) {
  %own = load ptr, ptr %into
  %old = load i32, ptr %own
  %new = mul i32 %old, 3
  store i32 %new, ptr %own
  ret void
}

define internal void @shuffle_and_multiply(ptr %list) {
  call void @multiply(ptr %list, ptr %list)
  ret void
}

define internal void @region(ptr %global, ptr %bound, ptr %copy) {
  %own = alloca i32
  %list = alloca ptr
  store ptr %own, ptr %list
  %holds = call i32 @__kmpc_nvptx_parallel_reduce_nowait_v2(ptr null, i64 4, ptr %list, ptr @shuffle_and_add, ptr null)
  %is.first = icmp eq i32 %holds, 1
  br i1 %is.first, label %fold, label %end
fold:
  %part = load i32, ptr %own
  store i32 %part, ptr %copy
  br label %end
end:
  ret void
}

; CHECK-LABEL: define {{.*}}_other_operator_l1(
; CHECK: call i32 @__kmpc_nvptx_teams_reduce_nowait_v2
define weak_odr ptx_kernel void @__omp_offloading_0_0_other_operator_l1(ptr %launch, ptr %out) {
  %copy = alloca i32
  %list = alloca ptr
  %thread = call i32 @__kmpc_target_init(ptr @environment, ptr %launch)
  store i32 0, ptr %copy
  store ptr %copy, ptr %list
  call void @__kmpc_parallel_60(ptr null, i32 0, i32 1, i32 -1, i32 -1, ptr @region, ptr null, ptr %list, i64 1, i32 0)
  %holds = call i32 @__kmpc_nvptx_teams_reduce_nowait_v2(ptr null, ptr null, i32 0, i64 4, ptr %list, ptr @shuffle_and_multiply, ptr null, ptr null, ptr null, ptr null, ptr null)
  %is.last = icmp eq i32 %holds, 1
  br i1 %is.last, label %finish, label %end
finish:
  %whole = load i32, ptr %copy
  store i32 %whole, ptr %out
  br label %end
end:
  ret void
}

; CHECK-LABEL: define {{.*}}_same_operator_l2(
; CHECK: call i32 @__berth_reduce_grid
define weak_odr ptx_kernel void @__omp_offloading_0_0_same_operator_l2(ptr %launch, ptr %out) {
  %copy = alloca i32
  %list = alloca ptr
  %thread = call i32 @__kmpc_target_init(ptr @environment, ptr %launch)
  store i32 0, ptr %copy
  store ptr %copy, ptr %list
  call void @__kmpc_parallel_60(ptr null, i32 0, i32 1, i32 -1, i32 -1, ptr @region, ptr null, ptr %list, i64 1, i32 0)
  %holds = call i32 @__kmpc_nvptx_teams_reduce_nowait_v2(ptr null, ptr null, i32 0, i64 4, ptr %list, ptr @shuffle_and_add, ptr null, ptr null, ptr null, ptr null, ptr null)
  %is.last = icmp eq i32 %holds, 1
  br i1 %is.last, label %finish, label %end
finish:
  %whole = load i32, ptr %copy
  store i32 %whole, ptr %out
  br label %end
end:
  ret void
}

!llvm.module.flags = !{!0}
!0 = !{i32 7, !"openmp-device", i32 51}
