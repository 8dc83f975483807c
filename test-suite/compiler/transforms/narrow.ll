; RUN: %nests -berth-disable=constant,merge,divisors | FileCheck %s

; The loop ends at n, so the launch checks that n fits 31 bits.
; CHECK: fires_l1_berth_summary = {{.*}}unsigned\22:[31,{\22parameter\22:1}]
; RUN: %nests -berth-disable=narrow | not grep 'and.*2147483647'
; CHECK-LABEL: define {{.*}}_fires_{{.*}}_fast0(
; CHECK: and {{.*}}, 2147483647
define ptx_kernel void @berth.nest.__omp_offloading_0_0_fires_l1(ptr %launch, i64 %n, i32 %k, ptr %in, ptr %out) #1 {
  br label %next
next:
  %more = call i1 @__berth_nest_next()
  br i1 %more, label %body, label %end
body:
  %i = call i32 @__berth_nest_digit(i32 0)
  %wide = zext i32 %i to i64
  %row = udiv i64 %wide, %n
  %from = getelementptr float, ptr %in, i64 %row
  %value = load float, ptr %from
  %to = getelementptr float, ptr %out, i32 %i
  store float %value, ptr %to
  br label %next
end:
  ret void
}

; This loop starts at n.
; CHECK-LABEL: define {{.*}}_refuses_{{.*}}_fast0(
; CHECK-NOT: and {{.*}}, 2147483647
define ptx_kernel void @berth.nest.__omp_offloading_0_0_refuses_l2(ptr %launch, i64 %n, i32 %k, ptr %in, ptr %out) #4 {
  br label %next
next:
  %more = call i1 @__berth_nest_next()
  br i1 %more, label %body, label %end
body:
  %i = call i32 @__berth_nest_digit(i32 0)
  %wide = zext i32 %i to i64
  %row = udiv i64 %wide, %n
  %from = getelementptr float, ptr %in, i64 %row
  %value = load float, ptr %from
  %to = getelementptr float, ptr %out, i32 %i
  store float %value, ptr %to
  br label %next
end:
  ret void
}

attributes #4 = { "berth-nest"="{\22counts\22:[{\22sum\22:[{\22constant\22:9999999},{\22product\22:[{\22constant\22:-1},{\22parameter\22:1}]}]}],\22fields\22:[],\22conditions\22:[],\22sharing\22:{\22levels\22:\22both\22,\22is_free\22:true},\22team_bytes\22:0,\22always_gains\22:false}" }
