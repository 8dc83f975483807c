// What the simulator cannot run is refused by name, and a link needs no flag of its own.
// RUN: %build not %cc -O2 -DLACKING %s -o %t 2>&1 | FileCheck %s --check-prefix=LACKING
// RUN: %build %cc -O2 -c %s -o %t.o && berth-cc -fopenmp -O2 -c %S/../Inputs/elsewhere.c -o %t.gpu.o
// RUN: %build not %cc %t.o %t.gpu.o -o %t 2>&1 | FileCheck %s --check-prefix=MIXED
// RUN: %build not berth-c++ --berth-device=sim -x cuda -c %s 2>&1 | FileCheck %s --check-prefix=CUDA
// RUN: %build berth-cc %t.o -o %t
// RUN: %run %t
// MIXED: part of the program has no code for the simulator
// CUDA: the simulator cannot run CUDA kernels
#include <omp.h>

int main(int argc, char **argv) {
  int result = 0;
#pragma omp target map(result)
  {
    result = 7 * argc + omp_is_initial_device();
#if defined LACKING && defined __NVPTX__
    // LACKING: links.c:[[#@LINE+1]]: the simulator has no llvm.nvvm.read.ptx.sreg.pm0
    result += __nvvm_read_ptx_sreg_pm0();
#endif
  }
  return result != 7;
}
