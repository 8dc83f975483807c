; REQUIRES: llvm22
; RUN: %opt -passes=berth-barriers,verify %s | FileCheck %s
target triple = "nvptx64-nvidia-cuda"

; Of four barriers, one lies between two accesses.
; CHECK-LABEL: @fires(
; CHECK-NEXT: store
; CHECK-NEXT: add
; CHECK-NEXT: call {{.*}}barrier
; CHECK-NEXT: load
; CHECK-NEXT: ret
define ptx_kernel void @fires(ptr %tile, i32 %own) {
  call void @llvm.nvvm.barrier.cta.sync.all(i32 0)
  store i32 %own, ptr %tile
  call void @llvm.nvvm.barrier.cta.sync.all(i32 0)
  %next = add i32 %own, 1
  call void @llvm.nvvm.barrier.cta.sync.all(i32 0)
  %value = load i32, ptr %tile
  call void @llvm.nvvm.barrier.cta.sync.all(i32 0)
  ret void
}

; The first keeps an iteration's store from the load of the one before.
; CHECK-LABEL: @refuses(
; CHECK-COUNT-2: call {{.*}}barrier
define ptx_kernel void @refuses(ptr %tile, i32 %own) {
  br label %again
again:
  call void @llvm.nvvm.barrier.cta.sync.all(i32 0)
  store i32 %own, ptr %tile
  call void @llvm.nvvm.barrier.cta.sync.all(i32 0)
  %more = load i1, ptr %tile
  br i1 %more, label %again, label %end
end:
  ret void
}
