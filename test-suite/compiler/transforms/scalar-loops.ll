; RUN: %opt -passes=berth-scalar-loops,verify %s | FileCheck %s
target triple = "nvptx64-nvidia-cuda"

; CHECK: !{!"llvm.loop.vectorize.enable", i32 0}
; CHECK-NOT: llvm.loop.vectorize.enable
define void @loops(i1 %again) {
  br label %simd
simd:
  br i1 %again, label %simd, label %plain, !llvm.loop !0
plain:
  br i1 %again, label %plain, label %end
end:
  ret void
}

!0 = distinct !{!0, !1}
!1 = !{!"llvm.loop.vectorize.enable", i1 true}
