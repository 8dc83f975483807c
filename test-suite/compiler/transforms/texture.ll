; RUN: %nests -berth-disable=constant,merge -berth-place=texture | FileCheck %s

; CHECK-LABEL: define {{.*}}_fires_{{.*}}_fast0(
; CHECK: call {{.*}}@llvm.nvvm.tex
define ptx_kernel void @berth.nest.__omp_offloading_0_0_fires_l1(ptr %launch, i64 %n, i32 %k, ptr %in, ptr %out) #1 {
  br label %next
next:
  %more = call i1 @__berth_nest_next()
  br i1 %more, label %body, label %end
body:
  %i = call i32 @__berth_nest_digit(i32 0)
  %from = getelementptr float, ptr %in, i32 %i
  %value = load float, ptr %from
  %to = getelementptr float, ptr %out, i32 %i
  store float %value, ptr %to
  br label %next
end:
  ret void
}

; No texel is as wide.
; CHECK-LABEL: define {{.*}}_refuses_{{.*}}_fast0(
; CHECK-NOT: call {{.*}}@llvm.nvvm.tex
define ptx_kernel void @berth.nest.__omp_offloading_0_0_refuses_l2(ptr %launch, i64 %n, i32 %k, ptr %in, ptr %out) #1 {
  br label %next
next:
  %more = call i1 @__berth_nest_next()
  br i1 %more, label %body, label %end
body:
  %i = call i32 @__berth_nest_digit(i32 0)
  %from = getelementptr <4 x double>, ptr %in, i32 %i
  %value = load <4 x double>, ptr %from
  %to = getelementptr <4 x double>, ptr %out, i32 %i
  store <4 x double> %value, ptr %to
  br label %next
end:
  ret void
}
