; RUN: %opt -passes=berth-prepare,verify %s | FileCheck %s
target triple = "nvptx64-nvidia-cuda"

declare void @keep(ptr)

; CHECK: @berth.table{{.*}} constant [2 x i8] c"AB"
; CHECK-LABEL: define i8 @constants(
; CHECK-NOT: {{alloca|store}}
define i8 @constants(i32 %index, i8 %given) {
  %days = alloca [2 x i8]
  %second = getelementptr i8, ptr %days, i32 1
  store i8 65, ptr %days
  store i8 66, ptr %second
  %from = getelementptr i8, ptr %days, i32 %index
  %result = load i8, ptr %from
  ret i8 %result
}

; CHECK-LABEL: define i8 @two_values(
; CHECK: alloca
define i8 @two_values(i32 %index, i8 %given) {
  %days = alloca [2 x i8]
  %second = getelementptr i8, ptr %days, i32 1
  store i8 65, ptr %days
  store i8 66, ptr %second
  %from = getelementptr i8, ptr %days, i32 %index
  %result = load i8, ptr %from
  store i8 67, ptr %second
  ret i8 %result
}

; CHECK-LABEL: define i8 @variable_value(
; CHECK: alloca
define i8 @variable_value(i32 %index, i8 %given) {
  %days = alloca [2 x i8]
  %second = getelementptr i8, ptr %days, i32 1
  store i8 65, ptr %days
  store i8 66, ptr %second
  %from = getelementptr i8, ptr %days, i32 %index
  %result = load i8, ptr %from
  store i8 %given, ptr %second
  ret i8 %result
}

; CHECK-LABEL: define i8 @variable_index(
; CHECK: alloca
define i8 @variable_index(i32 %index, i8 %given) {
  %days = alloca [2 x i8]
  %second = getelementptr i8, ptr %days, i32 1
  store i8 65, ptr %days
  store i8 66, ptr %second
  %from = getelementptr i8, ptr %days, i32 %index
  %result = load i8, ptr %from
  store i8 66, ptr %from
  ret i8 %result
}

; CHECK-LABEL: define i8 @escapes(
; CHECK: alloca
define i8 @escapes(i32 %index, i8 %given) {
  %days = alloca [2 x i8]
  %second = getelementptr i8, ptr %days, i32 1
  store i8 65, ptr %days
  store i8 66, ptr %second
  %from = getelementptr i8, ptr %days, i32 %index
  %result = load i8, ptr %from
  call void @keep(ptr %days)
  ret i8 %result
}
