; RUN: %opt -passes=berth-classify -pass-remarks=berth -pass-remarks-missed=berth %s -o /dev/null 2>&1 | FileCheck %s

target triple = "nvptx64-nvidia-cuda"

; CHECK: copied:1: 'a' is written
; CHECK-NEXT: copied:1: 'b' is read-only
define void @__omp_offloading_0_0_copied_l1(ptr %launch, ptr %a, ptr %b) {
  %pair = alloca [2 x ptr]
  %copy = alloca [3 x ptr]
  store ptr %a, ptr %pair
  %second = getelementptr i8, ptr %pair, i64 8
  store ptr %b, ptr %second
  %shifted = getelementptr i8, ptr %copy, i64 8
  call void @llvm.memcpy.p0.p0.i64(ptr %shifted, ptr %pair, i64 16, i1 false)
  %to = load ptr, ptr %shifted
  %last = getelementptr i8, ptr %copy, i64 16
  %from = load ptr, ptr %last
  %value = load i32, ptr %from
  store i32 %value, ptr %to
  ret void
}

; CHECK-NEXT: through_integer:2: 'a' is written
; CHECK-NEXT: through_integer:2: may write any device memory
define void @__omp_offloading_0_0_through_integer_l2(ptr %launch, ptr %a) {
  %number = ptrtoint ptr %a to i64
  %aligned = and i64 %number, -16
  %pointer = inttoptr i64 %aligned to ptr
  store i32 0, ptr %pointer
  ret void
}

; CHECK-NEXT: in_halves:3: 'a' is unused
; CHECK-NEXT: in_halves:3: may write any device memory
define void @__omp_offloading_0_0_in_halves_l3(ptr %launch, ptr %a) {
  %slot = alloca ptr
  %copy = alloca ptr
  store ptr %a, ptr %slot
  %halves = load <2 x i32>, ptr %slot
  store <2 x i32> %halves, ptr %copy
  %pointer = load ptr, ptr %copy
  store i32 0, ptr %pointer
  ret void
}

; CHECK-NEXT: in_escaped_frame:4: 'a' is unknown
; CHECK-NEXT: in_escaped_frame:4: may write any device memory{{.*}} calls through a pointer
define void @__omp_offloading_0_0_in_escaped_frame_l4(ptr %launch, ptr %a, i64 %address) {
  %slot = alloca ptr
  store ptr %a, ptr %slot
  %function = inttoptr i64 %address to ptr
  call void %function(ptr %slot)
  ret void
}

; CHECK-NEXT: recursive:5: 'a' is written
; CHECK-NEXT: recursive:5: 'b' is written
define void @__omp_offloading_0_0_recursive_l5(ptr %launch, ptr %a, ptr %b) {
  call void @swap(ptr %a, ptr %b)
  ret void
}

define internal void @swap(ptr %to, ptr %other) {
  store i32 0, ptr %to
  call void @swap(ptr %other, ptr %to)
  ret void
}

; Without this, it would be CUDA.
!llvm.module.flags = !{!0}
!0 = !{i32 7, !"openmp-device", i32 51}
