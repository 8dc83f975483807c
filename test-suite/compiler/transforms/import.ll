; A loop of `teams distribute` becomes a nest, which takes its structure's fields as arguments.
; RUN: %opt -passes=berth-team-code,berth-nests,verify %s | FileCheck %s --implicit-check-not='define{{.*}}@berth.nest'
; RUN: %opt -passes=berth-team-code,berth-nests -berth-disable=unpack %s | not grep @berth.nest
target triple = "nvptx64-nvidia-cuda"

%configuration = type { i8, i8, i8, i32, i32, i32, i32, i32, i32 }
@environment = constant { %configuration } { %configuration { i8 0, i8 0, i8 1, i32 1, i32 128, i32 0, i32 0, i32 0, i32 0 } }

declare i32 @__kmpc_target_init(ptr, ptr)
declare void @__kmpc_distribute_static_init_4(ptr, i32, i32, ptr, ptr, ptr, ptr, i32, i32)

; CHECK: define {{.*}}@berth.nest.{{.*}}_fields_l1(ptr %launch, ptr {{.*}}%grid, {{[^,]+, [^,]+}})
; CHECK-NOT: load
; CHECK: call i1 @__berth_nest_next()
; CHECK: call i32 @__berth_nest_digit(i32 0)
; CHECK-NOT: load
; CHECK: ret void
define weak_odr ptx_kernel void @__omp_offloading_0_0_fields_l1(ptr %launch, ptr dereferenceable(16) %grid) {
entry:
  %is.last = alloca i32
  %lower = alloca i32
  %upper = alloca i32
  %stride = alloca i32
  %thread = call i32 @__kmpc_target_init(ptr @environment, ptr %launch)
  %count = load i32, ptr %grid
  %last = sub i32 %count, 1
  store i32 0, ptr %lower
  store i32 %last, ptr %upper
  call void @__kmpc_distribute_static_init_4(ptr null, i32 0, i32 92, ptr %is.last, ptr %lower, ptr %upper, ptr %stride, i32 1, i32 1)
  %first = load i32, ptr %lower
  br label %omp.inner.for.cond
omp.inner.for.cond:
  %.omp.iv = phi i32 [ %first, %entry ], [ %next, %omp.inner.for.body ]
  %bound = load i32, ptr %upper
  %more = icmp sle i32 %.omp.iv, %bound
  br i1 %more, label %omp.inner.for.body, label %end
omp.inner.for.body:
  %field = getelementptr i8, ptr %grid, i64 8
  %cells = load ptr, ptr %field
  %to = getelementptr i32, ptr %cells, i32 %.omp.iv
  store i32 7, ptr %to
  %next = add nsw i32 %.omp.iv, 1
  br label %omp.inner.for.cond
end:
  ret void
}

; A chunk is a promise of order.
define weak_odr ptx_kernel void @__omp_offloading_0_0_chunked_l2(ptr %launch, ptr dereferenceable(16) %grid) {
entry:
  %is.last = alloca i32
  %lower = alloca i32
  %upper = alloca i32
  %stride = alloca i32
  %thread = call i32 @__kmpc_target_init(ptr @environment, ptr %launch)
  %count = load i32, ptr %grid
  %last = sub i32 %count, 1
  store i32 0, ptr %lower
  store i32 %last, ptr %upper
  call void @__kmpc_distribute_static_init_4(ptr null, i32 0, i32 91, ptr %is.last, ptr %lower, ptr %upper, ptr %stride, i32 1, i32 4)
  %first = load i32, ptr %lower
  br label %omp.inner.for.cond
omp.inner.for.cond:
  %.omp.iv = phi i32 [ %first, %entry ], [ %next, %omp.inner.for.body ]
  %bound = load i32, ptr %upper
  %more = icmp sle i32 %.omp.iv, %bound
  br i1 %more, label %omp.inner.for.body, label %end
omp.inner.for.body:
  %field = getelementptr i8, ptr %grid, i64 8
  %cells = load ptr, ptr %field
  %to = getelementptr i32, ptr %cells, i32 %.omp.iv
  store i32 7, ptr %to
  %next = add nsw i32 %.omp.iv, 1
  br label %omp.inner.for.cond
end:
  ret void
}

!llvm.module.flags = !{!0}
!0 = !{i32 7, !"openmp-device", i32 51}
