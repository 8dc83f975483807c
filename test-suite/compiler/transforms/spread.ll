; RUN: %nests -berth-disable=constant,merge | FileCheck %s

; The inner loop becomes a second axis, so nothing loops.
; CHECK-LABEL: define {{.*}}_fires_{{.*}}_fast0(
; CHECK-NOT: phi
; CHECK: store float
; CHECK-NOT: phi
define ptx_kernel void @berth.nest.__omp_offloading_0_0_fires_l1(ptr %launch, i64 %n, i32 %k, ptr %in, ptr %out) #1 {
  br label %next
next:
  %more = call i1 @__berth_nest_next()
  br i1 %more, label %body, label %end
body:
  %i = call i32 @__berth_nest_digit(i32 0)
  %first = mul nsw i32 %i, %k
  %row = getelementptr float, ptr %in, i32 %first
  %own = getelementptr float, ptr %out, i32 %first
  br label %inner
inner:
  %t = phi i32 [ 0, %body ], [ %t.next, %inner ]
  %from = getelementptr float, ptr %row, i32 %t
  %value = load float, ptr %from
  %to = getelementptr float, ptr %own, i32 %t
  store float %value, ptr %to
  %t.next = add nsw i32 %t, 1
  %again = icmp slt i32 %t.next, %k
  br i1 %again, label %inner, label %done
done:
  br label %next
end:
  ret void
}

; An iteration reads what the one before wrote.
; CHECK-LABEL: define {{.*}}_refuses_{{.*}}_fast0(
; CHECK: phi
define ptx_kernel void @berth.nest.__omp_offloading_0_0_refuses_l2(ptr %launch, i64 %n, i32 %k, ptr %in, ptr %out) #1 {
  br label %next
next:
  %more = call i1 @__berth_nest_next()
  br i1 %more, label %body, label %end
body:
  %i = call i32 @__berth_nest_digit(i32 0)
  %first = mul nsw i32 %i, %k
  %row = getelementptr float, ptr %in, i32 %first
  %own = getelementptr float, ptr %out, i32 %first
  br label %inner
inner:
  %t = phi i32 [ 0, %body ], [ %t.next, %inner ]
  %from = getelementptr float, ptr %row, i32 %t
  %value = load float, ptr %from
  %last = getelementptr float, ptr %own, i32 %t
  %before = load float, ptr %last
  %added = fadd float %before, %value
  %to = getelementptr float, ptr %last, i32 1
  store float %added, ptr %to
  %t.next = add nsw i32 %t, 1
  %again = icmp slt i32 %t.next, %k
  br i1 %again, label %inner, label %done
done:
  br label %next
end:
  ret void
}
