; RUN: %nests -berth-disable=constant | FileCheck %s

; A lane adds four lanes' terms one after another.
; CHECK-LABEL: define {{.*}}_fires_{{.*}}_fast0(
; CHECK-NOT: bfly
; CHECK-COUNT-4: fadd float
define ptx_kernel void @berth.nest.__omp_offloading_0_0_fires_l1(ptr %launch, i64 %n, i32 %k, ptr %in, ptr %out) #1 {
  br label %next
next:
  %more = call i1 @__berth_nest_next()
  br i1 %more, label %body, label %end
body:
  %i = call i32 @__berth_nest_digit(i32 0)
  %first = mul nsw i32 %i, %k
  %row = getelementptr float, ptr %in, i32 %first
  %length = load i32, ptr %row
  br label %inner
inner:
  %t = phi i32 [ 0, %body ], [ %t.next, %inner ]
  %sum = phi float [ 0.0, %body ], [ %added, %inner ]
  %from = getelementptr float, ptr %row, i32 %t
  %value = load float, ptr %from
  %added = fadd float %sum, %value
  %t.next = add nsw i32 %t, 1
  %again = icmp slt i32 %t.next, %length
  br i1 %again, label %inner, label %done
done:
  %to = getelementptr float, ptr %out, i32 %i
  store float %added, ptr %to
  br label %next
end:
  ret void
}

; The sum is scaled too, so an iteration has no term of its own.
; CHECK-LABEL: define {{.*}}_refuses_{{.*}}_fast0(
; CHECK-NOT: call {{.*}}shfl
define ptx_kernel void @berth.nest.__omp_offloading_0_0_refuses_l2(ptr %launch, i64 %n, i32 %k, ptr %in, ptr %out) #1 {
  br label %next
next:
  %more = call i1 @__berth_nest_next()
  br i1 %more, label %body, label %end
body:
  %i = call i32 @__berth_nest_digit(i32 0)
  %first = mul nsw i32 %i, %k
  %row = getelementptr float, ptr %in, i32 %first
  %length = load i32, ptr %row
  br label %inner
inner:
  %t = phi i32 [ 0, %body ], [ %t.next, %inner ]
  %sum = phi float [ 0.0, %body ], [ %added, %inner ]
  %from = getelementptr float, ptr %row, i32 %t
  %value = load float, ptr %from
  %half = fmul float %sum, 0.5
  %added = fadd float %half, %value
  %t.next = add nsw i32 %t, 1
  %again = icmp slt i32 %t.next, %length
  br i1 %again, label %inner, label %done
done:
  %to = getelementptr float, ptr %out, i32 %i
  store float %added, ptr %to
  br label %next
end:
  ret void
}
