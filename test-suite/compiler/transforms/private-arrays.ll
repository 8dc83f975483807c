; RUN: %opt -passes=berth-prepare,verify %s | FileCheck %s
target triple = "nvptx64-nvidia-cuda"

; CHECK-LABEL: define float @by_counters(
; CHECK-NOT: alloca
; CHECK-COUNT-4: load volatile
define float @by_counters(ptr %in, i32 %index) {
entry:
  %own = alloca [4 x float]
  br label %fill
fill:
  %t = phi i32 [ 0, %entry ], [ %t.next, %fill ]
  %value = load volatile float, ptr %in
  %to = getelementptr float, ptr %own, i32 %t
  store float %value, ptr %to
  %t.next = add nuw nsw i32 %t, 1
  %again = icmp ult i32 %t.next, 4
  br i1 %again, label %fill, label %done
done:
  %from = getelementptr float, ptr %own, i32 2
  %result = load float, ptr %from
  ret float %result
}

; CHECK-LABEL: define float @by_argument(
; CHECK: alloca
; CHECK: phi i32
define float @by_argument(ptr %in, i32 %index) {
entry:
  %own = alloca [4 x float]
  br label %fill
fill:
  %t = phi i32 [ 0, %entry ], [ %t.next, %fill ]
  %value = load volatile float, ptr %in
  %to = getelementptr float, ptr %own, i32 %t
  store float %value, ptr %to
  %t.next = add nuw nsw i32 %t, 1
  %again = icmp ult i32 %t.next, 4
  br i1 %again, label %fill, label %done
done:
  %from = getelementptr float, ptr %own, i32 %index
  %result = load float, ptr %from
  ret float %result
}
