; RUN: %opt -passes=berth-shared-cells,verify %s | FileCheck %s
target triple = "nvptx64-nvidia-cuda"

declare ptr @__berth_share(ptr, ptr, i64, i64)
declare void @elsewhere(ptr)

; CHECK-LABEL: define {{.*}}_only_read_l1(
; CHECK: load i32, ptr %own
define weak_odr ptx_kernel void @__omp_offloading_0_0_only_read_l1(ptr %launch, ptr %cell, ptr %out) {
  %own = alloca i32
  %shared = call ptr @__berth_share(ptr %cell, ptr %own, i64 4, i64 0)
  %value = load i32, ptr %shared
  fence seq_cst
  ret void
}

; CHECK-LABEL: define {{.*}}_never_ordered_l1(
; CHECK: store i32 1, ptr %own
define weak_odr ptx_kernel void @__omp_offloading_0_0_never_ordered_l1(ptr %launch, ptr %cell, ptr %out) {
  %own = alloca i32
  %shared = call ptr @__berth_share(ptr %cell, ptr %own, i64 4, i64 0)
  store i32 1, ptr %shared
  ret void
}

; CHECK-LABEL: define {{.*}}_fenced_l1(
; CHECK: store i32 1, ptr %shared
define weak_odr ptx_kernel void @__omp_offloading_0_0_fenced_l1(ptr %launch, ptr %cell, ptr %out) {
  %own = alloca i32
  %shared = call ptr @__berth_share(ptr %cell, ptr %own, i64 4, i64 0)
  store i32 1, ptr %shared
  fence seq_cst
  ret void
}

; CHECK-LABEL: define {{.*}}_updated_l1(
; CHECK: atomicrmw add ptr %shared
define weak_odr ptx_kernel void @__omp_offloading_0_0_updated_l1(ptr %launch, ptr %cell, ptr %out) {
  %own = alloca i32
  %shared = call ptr @__berth_share(ptr %cell, ptr %own, i64 4, i64 0)
  %old = atomicrmw add ptr %shared, i32 1 monotonic
  ret void
}

; CHECK-LABEL: define {{.*}}_stored_l1(
; CHECK: store ptr %shared
define weak_odr ptx_kernel void @__omp_offloading_0_0_stored_l1(ptr %launch, ptr %cell, ptr %out) {
  %own = alloca i32
  %shared = call ptr @__berth_share(ptr %cell, ptr %own, i64 4, i64 0)
  store ptr %shared, ptr %out
  ret void
}

; CHECK-LABEL: define {{.*}}_numbered_l1(
; CHECK: ptrtoint ptr %shared
define weak_odr ptx_kernel void @__omp_offloading_0_0_numbered_l1(ptr %launch, ptr %cell, ptr %out) {
  %own = alloca i32
  %shared = call ptr @__berth_share(ptr %cell, ptr %own, i64 4, i64 0)
  %number = ptrtoint ptr %shared to i32
  ret void
}

; CHECK-LABEL: define {{.*}}_passed_on_l1(
; CHECK: @elsewhere(ptr %shared)
define weak_odr ptx_kernel void @__omp_offloading_0_0_passed_on_l1(ptr %launch, ptr %cell, ptr %out) {
  %own = alloca i32
  %shared = call ptr @__berth_share(ptr %cell, ptr %own, i64 4, i64 0)
  call void @elsewhere(ptr %shared)
  ret void
}
