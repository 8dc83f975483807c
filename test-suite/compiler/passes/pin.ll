; RUN: %opt -passes=berth-pin,berth-switches,verify -berth-disable=pool %s | FileCheck %s

target triple = "x86_64-pc-linux-gnu"

@types = constant [2 x i64] [i64 1, i64 0]

; CHECK: @berth.disabled = {{.*}}"pool\00"
; CHECK: call noalias ptr @__berth_pin_malloc(i64 %bytes, ptr @malloc)
; CHECK: %allocated_only = call ptr @malloc(
; CHECK: call void @__berth_disable(ptr @berth.disabled)
define void @enter(i64 %bytes, ptr %sizes) {
  %items = alloca [2 x ptr]
  %copied = call ptr @malloc(i64 %bytes)
  %allocated_only = call ptr @malloc(i64 %bytes)
  store ptr %copied, ptr %items
  %second = getelementptr ptr, ptr %items, i64 1
  store ptr %allocated_only, ptr %second
  call void @__tgt_target_data_begin_mapper(ptr null, i64 -1, i32 2, ptr %items, ptr %items, ptr %sizes, ptr @types, ptr null, ptr null)
  ret void
}

declare ptr @malloc(i64)
declare void @__tgt_target_data_begin_mapper(ptr, i64, i32, ptr, ptr, ptr, ptr, ptr, ptr)
