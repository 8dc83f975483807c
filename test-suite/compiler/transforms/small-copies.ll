; RUN: %nests -berth-disable=constant,merge | FileCheck %s

; A copy of a small structure becomes loads and stores, which can be placed.
; CHECK-LABEL: define {{.*}}_fires_{{.*}}_fast0(
; CHECK-NOT: memcpy
; CHECK: load {{.*}} !invariant.load
define ptx_kernel void @berth.nest.__omp_offloading_0_0_fires_l1(ptr %launch, i64 %n, i32 %k, ptr %in, ptr %out) #1 {
  br label %next
next:
  %more = call i1 @__berth_nest_next()
  br i1 %more, label %body, label %end
body:
  %i = call i32 @__berth_nest_digit(i32 0)
  %from = getelementptr double, ptr %in, i32 %i
  %to = getelementptr double, ptr %out, i32 %i
  call void @llvm.memcpy.p0.p0.i64(ptr align 8 %to, ptr align 8 %from, i64 16, i1 false)
  br label %next
end:
  ret void
}

; This one's size is not known.
; CHECK-LABEL: define {{.*}}_refuses_{{.*}}_fast0(
; CHECK: call void @llvm.memcpy
define ptx_kernel void @berth.nest.__omp_offloading_0_0_refuses_l2(ptr %launch, i64 %n, i32 %k, ptr %in, ptr %out) #1 {
  br label %next
next:
  %more = call i1 @__berth_nest_next()
  br i1 %more, label %body, label %end
body:
  %i = call i32 @__berth_nest_digit(i32 0)
  %from = getelementptr double, ptr %in, i32 %i
  %to = getelementptr double, ptr %out, i32 %i
  call void @llvm.memcpy.p0.p0.i64(ptr align 8 %to, ptr align 8 %from, i64 %n, i1 false)
  br label %next
end:
  ret void
}
