; RUN: %opt -passes=berth-allocator-calls,verify %s | FileCheck %s

target triple = "x86_64-pc-linux-gnu"

; CHECK: declare ptr @malloc(i64) #[[DIRECT:[0-9]+]]
declare ptr @malloc(i64)
; CHECK: declare void @_ZdlPv(ptr) #[[DIRECT]]
declare void @_ZdlPv(ptr)
; CHECK: declare i32 @puts(ptr){{$}}
declare i32 @puts(ptr)
; CHECK: define void @free(ptr %block) {
define void @free(ptr %block) {
  ret void
}
; CHECK: attributes #[[DIRECT]] = { nonlazybind }
