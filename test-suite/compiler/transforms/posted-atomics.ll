; RUN: %nests -berth-disable=constant | FileCheck %s

; CHECK-LABEL: define {{.*}}_fires_{{.*}}_fast0(
; CHECK: asm sideeffect "red.
define ptx_kernel void @berth.nest.__omp_offloading_0_0_fires_l1(ptr %launch, i64 %n, i32 %k, ptr %in, ptr %out) #1 {
  br label %next
next:
  %more = call i1 @__berth_nest_next()
  br i1 %more, label %body, label %end
body:
  %i = call i32 @__berth_nest_digit(i32 0)
  %to = getelementptr i32, ptr %out, i32 %i
  %value = load i32, ptr %in
  %old = atomicrmw add ptr %to, i32 %value monotonic
  br label %next
end:
  ret void
}

; It releases.
; CHECK-LABEL: define {{.*}}_refuses_{{.*}}_fast0(
; CHECK: atomicrmw
define ptx_kernel void @berth.nest.__omp_offloading_0_0_refuses_l2(ptr %launch, i64 %n, i32 %k, ptr %in, ptr %out) #1 {
  br label %next
next:
  %more = call i1 @__berth_nest_next()
  br i1 %more, label %body, label %end
body:
  %i = call i32 @__berth_nest_digit(i32 0)
  %to = getelementptr i32, ptr %out, i32 %i
  %value = load i32, ptr %in
  %old = atomicrmw add ptr %to, i32 %value release
  br label %next
end:
  ret void
}
