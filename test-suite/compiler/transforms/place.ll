; RUN: %opt -passes=berth-place,verify %s | FileCheck %s
; RUN: %opt -passes=berth-place,berth-place -berth-disable=all %s | FileCheck %s --check-prefix=OFF

target triple = "nvptx64-nvidia-cuda"

; CHECK: @__berth_constants = external addrspace(4) global
; CHECK: @__berth_{{.*}}_scale_l1_berth_summary = {{.*}}\22tables\22:[2]
; OFF: @__berth_{{.*}}_scale_l1_berth_summary = {{.*}}\22variants\22:[]
; OFF-NOT: @__berth_{{.*}}_berth_summary =

; The general variant is as it was.
; CHECK: define {{.*}}scale_l1_{{[0-9a-f]+}}(ptr %launch, ptr %out, ptr %in, ptr dereferenceable(4) %factor)
; CHECK-NOT: invariant
; CHECK: define {{.*}}_fast0(ptr %launch, ptr %out, ptr noalias %in, ptr noalias dereferenceable(4) %factor, i64
; CHECK: load float, ptr addrspace(1) {{.*}} !invariant.load
; CHECK: load float, ptr addrspace(4)
define weak_odr ptx_kernel void @__omp_offloading_0_0_scale_l1(ptr %launch, ptr %out, ptr %in, ptr dereferenceable(4) %factor) {
  %i = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %from = getelementptr float, ptr %in, i32 %i
  %value = load float, ptr %from
  %scale = load float, ptr %factor
  %result = fmul float %value, %scale
  %to = getelementptr float, ptr %out, i32 %i
  store float %result, ptr %to
  ret void
}

; Without this, it would be CUDA.
!llvm.module.flags = !{!0}
!0 = !{i32 7, !"openmp-device", i32 51}
