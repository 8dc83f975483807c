; RUN: sed 's/^attributes #0 = {/& "berth-footprint"="{\\22conditions\\22:[],\\22last\\22:{\\22parameter\\22:1},\\22is_divisible\\22:true,\\22reaches\\22:[]}"/' %S/Inputs/kernels.ll > %t.ll
; RUN: cat %t.ll %s | %opt -passes=berth-place,verify > %t.out
; RUN: FileCheck %s < %t.out

; The kernel may follow itself, and the second copy then loads what the first may have stored.
; CHECK-LABEL: define {{.*}}_fires_{{.*}}_part_then_{{.*}}_fires_
; CHECK-NOT: noalias
; CHECK: load float
; CHECK: store float
; CHECK: load float
; CHECK: store float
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

; Other threads may be waiting on a volatile access.
; RUN: not grep '_refuses_.*_part' %t.out
define ptx_kernel void @berth.nest.__omp_offloading_0_0_refuses_l2(ptr %launch, i64 %n, i32 %k, ptr %in, ptr %out) #1 {
  br label %next
next:
  %more = call i1 @__berth_nest_next()
  br i1 %more, label %body, label %end
body:
  %i = call i32 @__berth_nest_digit(i32 0)
  %from = getelementptr float, ptr %in, i32 %i
  %value = load volatile float, ptr %from
  %to = getelementptr float, ptr %out, i32 %i
  store float %value, ptr %to
  br label %next
end:
  ret void
}
