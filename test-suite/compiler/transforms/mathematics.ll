; RUN: %opt -passes='berth-hold-mathematics,function(gvn),berth-prepare,verify' %s | FileCheck %s
target triple = "nvptx64-nvidia-cuda"

declare float @llvm.nvvm.sin.approx.f(float)

define internal float @__nv_sinf(float %x) alwaysinline convergent {
  %result = call float @llvm.nvvm.sin.approx.f(float %x) memory(readwrite)
  ret float %result
}

define internal float @__nv_frexpf(float %x, ptr %exponent) convergent {
  store volatile i32 1, ptr %exponent
  ret float %x
}

; The two calls become one, which is then inlined.
; CHECK-LABEL: define float @twice(
; CHECK-NEXT: call float @llvm.nvvm.sin.approx.f
; CHECK-NEXT: fadd
define float @twice(float %x) {
  %first = call float @__nv_sinf(float %x) convergent
  %second = call float @__nv_sinf(float %x) convergent
  %sum = fadd float %first, %second
  ret float %sum
}

; CHECK-LABEL: define void @writes(
; CHECK-COUNT-2: call float @__nv_frexpf
define void @writes(float %x, ptr %exponent) {
  %first = call float @__nv_frexpf(float %x, ptr %exponent)
  %second = call float @__nv_frexpf(float %x, ptr %exponent)
  ret void
}
