; RUN: %opt -passes=berth-lone-team,verify %s | FileCheck %s
target triple = "nvptx64-nvidia-cuda"

declare void @__kmpc_distribute_static_init_4(ptr, i32, i32, ptr, ptr, ptr, ptr, i32, i32)
declare i32 @__kmpc_get_hardware_num_threads_in_block()

; CHECK: @llvm.nvvm.read.ptx.sreg.nctaid.x()
; CHECK: [[CHUNK:%.*]] = select i1 {{.*}}, i32 %threads
; CHECK-NEXT: call void @__kmpc_distribute_static_init_4({{.*}}, i32 [[CHUNK]])
; CHECK-NEXT: call void @__kmpc_distribute_static_init_4({{.*}}, i32 4)
define weak_odr ptx_kernel void @__omp_offloading_0_0_f_l1(ptr %upper) {
  %threads = call i32 @__kmpc_get_hardware_num_threads_in_block()
  call void @__kmpc_distribute_static_init_4(ptr null, i32 0, i32 91, ptr null, ptr null, ptr %upper, ptr null, i32 1, i32 %threads)
  call void @__kmpc_distribute_static_init_4(ptr null, i32 0, i32 91, ptr null, ptr null, ptr %upper, ptr null, i32 1, i32 4)
  ret void
}

!llvm.module.flags = !{!0}
!0 = !{i32 7, !"openmp-device", i32 51}
