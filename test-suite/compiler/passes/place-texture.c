// RUN: %device %s --berth-disable=merge --berth-place=texture | FileCheck %s
// RUN: %device %s --berth-disable=merge --berth-place=texture %remarks | FileCheck %s --check-prefix=REMARK
// RUN: %device %s --berth-disable=merge | not grep 'tex\.1d'

// CHECK: .entry {{.*}}_fast0(
// CHECK-COUNT-3: tex.1d.v4.u32.s32
// CHECK: tex.1d.v4.f32.s32
// CHECK-NOT: tex.1d
// REMARK-DAG: 'doubles' is not a texture
// REMARK-DAG: 'doubles' takes the read-only path
// REMARK-DAG: 'unaligned' is not a texture
struct __attribute__((packed)) Packed {
  char tag;
  int value;
};

void sum(double *out, char *bytes, short *shorts, int *ints, float *floats, double *doubles,
         struct Packed *unaligned, int n) {
#pragma omp target teams distribute parallel for
  for (int i = 0; i < n; i++)
    out[i] = bytes[i] + shorts[i] + ints[i] + floats[i] + doubles[i] + unaligned[i].value;
}
