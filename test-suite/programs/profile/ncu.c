// Nsight Compute finds a kernel by its NVTX range, and with -g shows its source.
// REQUIRES: nvidia, ncu
// RUN: %build %cc -O2 -g %s -o %t
// RUN: %run ncu --clock-control none --nvtx --section LaunchStats %t | FileCheck %s --check-prefix=RANGE
// RUN: %run ncu --clock-control none --section SourceCounters --import-source yes --source-folders %S \
// RUN:   --force-overwrite --export %t.report %t
// RUN: %run ncu --import %t.report.ncu-rep --page source --print-source cuda,sass | FileCheck %s --check-prefix=SOURCE
// SOURCE: ncu.c
#include "../Inputs/check.h"

int main(void) {
  static int in[1000] = {4}, out[1000];
  // RANGE: main:[[#@LINE+1]]
#pragma omp target teams distribute parallel for map(to : in) map(from : out)
  for (int i = 0; i < 1000; i++)
    out[i] = 3 * in[i];
  EXPECT(out[0], 12);
}
