; RUN: %nests -berth-disable=constant,merge,stage | FileCheck %s

; One parameter bounds both loops, so the first variant is for a window of 3 by 3.
; CHECK-LABEL: define {{.*}}_fires_{{.*}}_fast0(
; CHECK-COUNT-9: load float
; CHECK-NOT: load float
; CHECK: define
define ptx_kernel void @berth.nest.__omp_offloading_0_0_fires_l1(ptr %launch, i64 %n, i32 %k, ptr %in, ptr %out) #1 {
  br label %next
next:
  %more = call i1 @__berth_nest_next()
  br i1 %more, label %body, label %end
body:
  %i = call i32 @__berth_nest_digit(i32 0)
  %width = trunc i64 %n to i32
  %has = icmp sgt i32 %width, 0
  br i1 %has, label %rows, label %done
rows:
  %y = phi i32 [ 0, %body ], [ %y.next, %row ]
  %above = phi float [ 0.0, %body ], [ %added, %row ]
  br label %columns
columns:
  %x = phi i32 [ 0, %rows ], [ %x.next, %columns ]
  %sum = phi float [ %above, %rows ], [ %added, %columns ]
  %start = mul nsw i32 %y, 100
  %offset = add nsw i32 %start, %x
  %at = add nsw i32 %offset, %i
  %from = getelementptr float, ptr %in, i32 %at
  %value = load float, ptr %from
  %added = fadd float %sum, %value
  %x.next = add nuw nsw i32 %x, 1
  %x.again = icmp slt i32 %x.next, %width
  br i1 %x.again, label %columns, label %row
row:
  %y.next = add nuw nsw i32 %y, 1
  %y.again = icmp slt i32 %y.next, %width
  br i1 %y.again, label %rows, label %done
done:
  %whole = phi float [ 0.0, %body ], [ %added, %row ]
  %to = getelementptr float, ptr %out, i32 %i
  store float %whole, ptr %to
  br label %next
end:
  ret void
}

; The inner loop has another bound.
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
  %width = trunc i64 %n to i32
  %has = icmp sgt i32 %width, 0
  br i1 %has, label %rows, label %done
rows:
  %y = phi i32 [ 0, %body ], [ %y.next, %row ]
  %above = phi float [ 0.0, %body ], [ %added, %row ]
  br label %columns
columns:
  %x = phi i32 [ 0, %rows ], [ %x.next, %columns ]
  %sum = phi float [ %above, %rows ], [ %added, %columns ]
  %start = mul nsw i32 %y, 100
  %offset = add nsw i32 %start, %x
  %at = add nsw i32 %offset, %i
  %from = getelementptr float, ptr %in, i32 %at
  %value = load float, ptr %from
  %added = fadd float %sum, %value
  %x.next = add nuw nsw i32 %x, 1
  %x.again = icmp slt i32 %x.next, %i
  br i1 %x.again, label %columns, label %row
row:
  %y.next = add nuw nsw i32 %y, 1
  %y.again = icmp slt i32 %y.next, %width
  br i1 %y.again, label %rows, label %done
done:
  %whole = phi float [ 0.0, %body ], [ %added, %row ]
  %to = getelementptr float, ptr %out, i32 %i
  store float %whole, ptr %to
  br label %next
end:
  ret void
}
