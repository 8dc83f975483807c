; RUN: %nests -berth-disable=constant,merge,narrow | FileCheck %s

; The first digit is contiguous, so threads lie along it. No division takes a place apart.
; RUN: %nests -berth-disable=merge -pass-remarks=berth 2>&1 | FileCheck %s --check-prefix=ORDER
; ORDER: fires:1: neighbouring threads run along loop 1 of 2
; CHECK-LABEL: define {{.*}}_fires_{{.*}}_fast0(
; CHECK: @llvm.nvvm.read.ptx.sreg.tid.x()
; CHECK-NOT: {{div|rem|@__berth_nest}}
define ptx_kernel void @berth.nest.__omp_offloading_0_0_fires_l1(ptr %launch, i64 %n, i32 %k, ptr %in, ptr %out) #2 {
  br label %next
next:
  %more = call i1 @__berth_nest_next()
  br i1 %more, label %body, label %end
body:
  %i = call i32 @__berth_nest_digit(i32 0)
  %j = call i32 @__berth_nest_digit(i32 1)
  %row = mul nsw i32 %j, %k
  %at = add nsw i32 %row, %i
  %from = getelementptr float, ptr %in, i32 %at
  %value = load float, ptr %from
  %to = getelementptr float, ptr %out, i32 %at
  store float %value, ptr %to
  br label %next
end:
  ret void
}

; The source's order is the better one.
; ORDER: refuses:2: neighbouring threads run along loop 2 of 2
; CHECK-LABEL: define {{.*}}_refuses_{{.*}}_fast0(
define ptx_kernel void @berth.nest.__omp_offloading_0_0_refuses_l2(ptr %launch, i64 %n, i32 %k, ptr %in, ptr %out) #2 {
  br label %next
next:
  %more = call i1 @__berth_nest_next()
  br i1 %more, label %body, label %end
body:
  %i = call i32 @__berth_nest_digit(i32 0)
  %j = call i32 @__berth_nest_digit(i32 1)
  %row = mul nsw i32 %i, %k
  %at = add nsw i32 %row, %j
  %from = getelementptr float, ptr %in, i32 %at
  %value = load float, ptr %from
  %to = getelementptr float, ptr %out, i32 %at
  store float %value, ptr %to
  br label %next
end:
  ret void
}
