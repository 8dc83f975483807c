; RUN: %nests -berth-disable=constant,merge | FileCheck %s

; CHECK: fires_l1_berth_summary = {{.*}}divisors\22:[{\22term\22:{\22signed\22:[32,{\22parameter\22:2}]}
; CHECK-LABEL: define {{.*}}_fires_{{.*}}_fast0(
; CHECK-NOT: {{[su]div|[su]rem}}
; CHECK: store float
define ptx_kernel void @berth.nest.__omp_offloading_0_0_fires_l1(ptr %launch, i64 %n, i32 %k, ptr %in, ptr %out) #1 {
  br label %next
next:
  %more = call i1 @__berth_nest_next()
  br i1 %more, label %body, label %end
body:
  %i = call i32 @__berth_nest_digit(i32 0)
  %row = sdiv i32 %i, %k
  %column = srem i32 %i, %k
  %at = xor i32 %row, %column
  %from = getelementptr float, ptr %in, i32 %at
  %value = load float, ptr %from
  %to = getelementptr float, ptr %out, i32 %i
  store float %value, ptr %to
  br label %next
end:
  ret void
}

; The launch does not know a loaded divisor.
; CHECK-LABEL: define {{.*}}_refuses_{{.*}}_fast0(
; CHECK: sdiv
define ptx_kernel void @berth.nest.__omp_offloading_0_0_refuses_l2(ptr %launch, i64 %n, i32 %k, ptr %in, ptr %out) #1 {
  br label %next
next:
  %more = call i1 @__berth_nest_next()
  br i1 %more, label %body, label %end
body:
  %i = call i32 @__berth_nest_digit(i32 0)
  %by = load i32, ptr %in
  %at = sdiv i32 %i, %by
  %from = getelementptr float, ptr %in, i32 %at
  %value = load float, ptr %from
  %to = getelementptr float, ptr %out, i32 %i
  store float %value, ptr %to
  br label %next
end:
  ret void
}
