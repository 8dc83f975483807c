; What a test of a nest's transform puts before its own text: two kernels that read `in` and write `out`. The test
; defines their nests, with #1 for one loop up to n, and #2 for two.
target triple = "nvptx64-nvidia-cuda"

declare i1 @__berth_nest_next() #3
declare range(i32 0, -2147483648) i32 @__berth_nest_digit(i32) #3

define weak_odr ptx_kernel void @__omp_offloading_0_0_fires_l1(ptr %launch, i64 %n, i32 %k, ptr %in, ptr %out) #0 {
  %value = load float, ptr %in
  store float %value, ptr %out
  ret void
}

define weak_odr ptx_kernel void @__omp_offloading_0_0_refuses_l2(ptr %launch, i64 %n, i32 %k, ptr %in, ptr %out) #0 {
  %value = load float, ptr %in
  store float %value, ptr %out
  ret void
}

attributes #0 = { "berth-shape"="{\22execution\22:\22spmd\22,\22loop_on_threads\22:true,\22threads_wanted\22:0,\22reduction_bytes\22:0,\22team_bytes\22:0}" }
attributes #1 = { "berth-nest"="{\22counts\22:[{\22parameter\22:1}],\22fields\22:[],\22conditions\22:[],\22sharing\22:{\22levels\22:\22both\22,\22is_free\22:true},\22team_bytes\22:0,\22always_gains\22:false}" }
attributes #2 = { "berth-nest"="{\22counts\22:[{\22parameter\22:1},{\22parameter\22:1}],\22fields\22:[],\22conditions\22:[],\22sharing\22:{\22levels\22:\22both\22,\22is_free\22:true},\22team_bytes\22:0,\22always_gains\22:false}" }
attributes #3 = { noduplicate nosync nounwind willreturn memory(inaccessiblemem: readwrite) }

!llvm.module.flags = !{!100}
!100 = !{i32 7, !"openmp-device", i32 51}
