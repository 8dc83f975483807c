// A tool that attaches through NVTX gets a range for each copy, kernel and wait.
// RUN: %build clang -shared -fPIC %S/Inputs/nvtx-tool.c -o "%t é.so"
// RUN: %build %cc -O2 %s -o %t
// RUN: %run env NVTX_INJECTION64_PATH="%t é.so" %t 2>&1 | FileCheck %s --implicit-check-not=Berth\ report
// RUN: %run env NVTX_INJECTION64_PATH="%t é.so" DECLINE=1 %t | not grep '^range'
// RUN: %run env NVTX_INJECTION64_PATH=%t.missing %t
#include "../Inputs/check.h"

int main(void) {
  int größe[100] = {1};
  // CHECK: NVTX 3, with slots 16 9 15 7 16 7
  // CHECK: range upload größe at {{.*}}nvtx.c:[[#@LINE+3]]
  // CHECK: range main:[[#@LINE+2]]{{$}}
  // CHECK: range download größe at {{.*}}nvtx.c:[[#@LINE+1]]
#pragma omp target map(größe)
  größe[1] += größe[0];
  // CHECK: range wait for größe at {{.*}}nvtx.c:[[#@LINE+1]]
  EXPECT(größe[1], 1);
  // CHECK: {{^}}0 ranges are open
}
