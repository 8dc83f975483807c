// With -g, cuda-gdb stops at a line of a kernel, and shows it.
// REQUIRES: nvidia, cuda-gdb
// RUN: %build %cc -O0 -g %s -o %t
// RUN: %run cuda-gdb -batch -ex 'set breakpoint pending on' -ex 'break debugger.c:%(line+8)' -ex run \
// RUN:   -ex 'cuda thread' %t 2>&1 | FileCheck %s
#include "../Inputs/check.h"

int main(void) {
  static int in[1000] = {4}, out[1000];
#pragma omp target teams distribute parallel for map(to : in) map(from : out)
  for (int i = 0; i < 1000; i++)
    out[i] = 3 * in[i];
  // CHECK: Breakpoint 1{{.*}} at {{.*}}debugger.c:[[#@LINE-1]]
  // CHECK: thread ({{[0-9]+}},0,0)
  EXPECT(out[0], 12);
}
