; RUN: %opt -passes=berth-large-tables,verify %s | FileCheck %s
target triple = "nvptx64-nvidia-cuda"

; CHECK-DAG: @large = internal addrspace(1) constant
@large = internal addrspace(4) constant [12000 x double] zeroinitializer
; CHECK-DAG: @small = internal addrspace(4) constant
@small = internal addrspace(4) constant [100 x double] zeroinitializer
; The host may write this one.
; CHECK-DAG: @named = addrspace(4) externally_initialized global
@named = addrspace(4) externally_initialized global [4000 x double] zeroinitializer

define double @read(i64 %index) {
  %address = getelementptr double, ptr addrspacecast (ptr addrspace(4) @large to ptr), i64 %index
  %value = load double, ptr %address
  ret double %value
}
