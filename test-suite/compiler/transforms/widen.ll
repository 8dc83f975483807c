; RUN: %nests -berth-disable=constant,merge | FileCheck %s

; The launch checks the low three bits of `in`.
; CHECK: fires_l1_berth_summary = {{.*}}unsigned\22:[3,{\22parameter\22:3}]
; CHECK-LABEL: define {{.*}}_fires_{{.*}}_fast0(
; CHECK: load float, {{.*}} align 8
define ptx_kernel void @berth.nest.__omp_offloading_0_0_fires_l1(ptr %launch, i64 %n, i32 %k, ptr %in, ptr %out) #1 {
  br label %next
next:
  %more = call i1 @__berth_nest_next()
  br i1 %more, label %body, label %end
body:
  %i = call i32 @__berth_nest_digit(i32 0)
  %at = mul nsw i32 %i, 2
  %from = getelementptr float, ptr %in, i32 %at
  %beside = getelementptr float, ptr %from, i32 1
  %left = load float, ptr %from, align 4
  %right = load float, ptr %beside, align 4
  %value = fadd float %left, %right
  %to = getelementptr float, ptr %out, i32 %i
  store float %value, ptr %to
  br label %next
end:
  ret void
}

; Every other pair straddles a multiple of 8.
; CHECK-LABEL: define {{.*}}_refuses_{{.*}}_fast0(
; CHECK-NOT: load {{.*}} align 8
define ptx_kernel void @berth.nest.__omp_offloading_0_0_refuses_l2(ptr %launch, i64 %n, i32 %k, ptr %in, ptr %out) #1 {
  br label %next
next:
  %more = call i1 @__berth_nest_next()
  br i1 %more, label %body, label %end
body:
  %i = call i32 @__berth_nest_digit(i32 0)
  %at = mul nsw i32 %i, 3
  %from = getelementptr float, ptr %in, i32 %at
  %beside = getelementptr float, ptr %from, i32 1
  %left = load float, ptr %from, align 4
  %right = load float, ptr %beside, align 4
  %value = fadd float %left, %right
  %to = getelementptr float, ptr %out, i32 %i
  store float %value, ptr %to
  br label %next
end:
  ret void
}
