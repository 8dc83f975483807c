// With nothing but -fpass-plugin, a program runs on LLVM's own offload runtime, and gets the remarks.
// DEFINE: %{clang} = clang -O2 -fopenmp -fopenmp-targets=x86_64-pc-linux-gnu -fpass-plugin=%plugin %libomp \
// DEFINE:   -L%offload -Wl,-rpath,%offload
// RUN: export OMP_TARGET_OFFLOAD=mandatory
// RUN: %{clang} -Rpass=berth -fno-caret-diagnostics %s -o %t 2>&1 | FileCheck %s --check-prefix=REMARK
// RUN: %t | FileCheck %s
// RUN: ldd %t | FileCheck %s --check-prefix=NEEDS --implicit-check-not=libberth
// NEEDS: libomptarget
//
// The workloads print what they print with no plugin.
// RUN: for name in cg conv jacobi tiles; do %{clang} %workloads/openmp/$name.c -lm -o %t.with && \
// RUN:   clang -O2 -fopenmp %libomp %workloads/openmp/$name.c -lm -o %t.without && \
// RUN:   %t.with small | grep -o 'checksum.*' >%t.sum && env OMP_TARGET_OFFLOAD=disabled %t.without small | \
// RUN:   grep -o 'checksum.*' | diff - %t.sum || exit; done
#include <omp.h>
#include <stdio.h>

int main(void) {
  static int in[100] = {[99] = 7}, out[100];
  int on_host = 0;
#pragma omp target teams distribute parallel for map(to : in) map(from : out) reduction(+ : on_host)
  for (int i = 0; i < 100; i++) {
    // REMARK-DAG: plugin-alone.c:[[#@LINE+2]]:12: remark: kernel main:{{.*}} is written
    // REMARK-DAG: plugin-alone.c:[[#@LINE+1]]:18: remark: kernel main:{{.*}} is read-only
    out[i] = 6 * in[i];
    on_host += omp_is_initial_device();
  }
  // CHECK: 42, with 0 on the host
  printf("%d, with %d on the host\n", out[99], on_host);
}
