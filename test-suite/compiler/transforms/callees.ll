; RUN: %opt -passes=berth-prepare,verify %s | FileCheck %s
target triple = "nvptx64-nvidia-cuda"

define void @plain(ptr %out) {
  store i32 7, ptr %out
  ret void
}

define void @kept(ptr %out) noinline {
  store i32 8, ptr %out
  ret void
}

define weak void @replaceable(ptr %out) {
  store i32 9, ptr %out
  ret void
}

define void @recursive(ptr %out) {
  call void @recursive(ptr %out)
  ret void
}

; CHECK-LABEL: define {{.*}}_f_l1(
; CHECK-NEXT: store i32 7
; CHECK-NEXT: call void @kept
; CHECK-NEXT: call void @replaceable
; CHECK-NEXT: call void @recursive
define weak_odr ptx_kernel void @__omp_offloading_0_0_f_l1(ptr %out) {
  call void @plain(ptr %out)
  call void @kept(ptr %out)
  call void @replaceable(ptr %out)
  call void @recursive(ptr %out)
  ret void
}

!llvm.module.flags = !{!0}
!0 = !{i32 7, !"openmp-device", i32 51}
