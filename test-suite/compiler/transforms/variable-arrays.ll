; RUN: %opt -passes=berth-variable-arrays,verify %s | FileCheck %s --implicit-check-not="call {{.*}}@llvm.stack"
target triple = "nvptx64-nvidia-cuda"

; The array lies in the frame or on the heap, and its scope gives that back.
; CHECK-LABEL: define void @variable(
; CHECK: alloca [1024 x i8]
; CHECK-NOT: alloca i32
; CHECK: @__berth_allocate
; CHECK: call void @use
; CHECK: @free
define void @variable(i64 %length) {
  %level = call ptr @llvm.stacksave.p0()
  %array = alloca i32, i64 %length
  call void @use(ptr %array)
  call void @llvm.stackrestore.p0(ptr %level)
  ret void
}

; A length that LLVM has found needs neither.
; CHECK-LABEL: define void @constant(
; CHECK-NEXT: alloca i32, i64 8
; CHECK-NOT: alloca
; CHECK: ret void
define void @constant() {
  br label %scope
scope:
  %level = call ptr @llvm.stacksave.p0()
  %array = alloca i32, i64 8
  call void @use(ptr %array)
  call void @llvm.stackrestore.p0(ptr %level)
  ret void
}

declare void @use(ptr)
