// With -g or -gline-tables-only, each variant of a kernel has the lines of the user's file, for cuda-gdb and ncu.
// RUN: %device -g %s | FileCheck %s
// RUN: %device -gline-tables-only %s | FileCheck %s

// CHECK: .entry {{.*}}_scale_l
// CHECK: .loc [[FILE:[0-9]+]] [[#@LINE+7]]
// CHECK: .entry {{.*}}_scale_l
// CHECK: .loc [[FILE]] [[#@LINE+5]]
// CHECK: .file [[FILE]] {{.*}}lines.c"
void scale(const float *in, float *out, int n) {
#pragma omp target teams distribute parallel for map(to : in[ : n]) map(from : out[ : n])
  for (int i = 0; i < n; i++)
    out[i] = 3 * in[i];
}
