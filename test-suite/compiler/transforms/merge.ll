; RUN: %nests -berth-disable=constant | FileCheck %s

; A thread makes four loads before its first store.
; CHECK-LABEL: define {{.*}}_fires_{{.*}}_fast0(
; CHECK-COUNT-4: load float
; CHECK-COUNT-4: store float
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

; Neighbouring iterations take different branches.
; CHECK-LABEL: define {{.*}}_refuses_{{.*}}_fast0(
; CHECK: load float
; CHECK-NOT: load float
define ptx_kernel void @berth.nest.__omp_offloading_0_0_refuses_l2(ptr %launch, i64 %n, i32 %k, ptr %in, ptr %out) #1 {
  br label %next
next:
  %more = call i1 @__berth_nest_next()
  br i1 %more, label %body, label %end
body:
  %i = call i32 @__berth_nest_digit(i32 0)
  %odd = trunc i32 %i to i1
  br i1 %odd, label %then, label %done
then:
  %from = getelementptr float, ptr %in, i32 %i
  %value = load float, ptr %from
  %to = getelementptr float, ptr %out, i32 %i
  store float %value, ptr %to
  br label %done
done:
  br label %next
end:
  ret void
}
