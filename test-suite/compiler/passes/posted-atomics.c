// RUN: %device %s -fverify-intermediate-code --berth-disable=read-only | FileCheck %s
// RUN: %device %s --berth-disable=posted-atomics | not grep "red\.global"

#define LOOP _Pragma("omp target teams distribute parallel for") for (int i = 0; i < n; i++)

// CHECK-LABEL: .entry {{.*}}_updates_
// CHECK: red.global.add.f32
// CHECK: red.global.add.u64
// CHECK: red.global.max.s32
void updates(float *sum, long *left, int *most, int n) {
  LOOP {
#pragma omp atomic
    *sum += i;
#pragma omp atomic
    *left -= i;
#pragma omp atomic compare
    if (*most < i) {
      *most = i;
    }
  }
}

// CHECK-LABEL: .entry {{.*}}_uses_the_old_value_
// CHECK-NOT: red.global
void uses_the_old_value(int *next, int *out, int n) {
  LOOP {
#pragma omp atomic capture
    out[i] = (*next)++;
  }
}

// CHECK-LABEL: .entry {{.*}}_orders_memory_
// CHECK-NOT: red.global
void orders_memory(int *count, int n) {
  LOOP {
#pragma omp atomic seq_cst
    *count += 1;
  }
}

// CHECK-LABEL: .entry {{.*}}_is_in_shared_memory_
// CHECK-NOT: red.global
// CHECK: atom.shared
void is_in_shared_memory(int *out) {
#pragma omp target teams
  {
    int count = 0;
#pragma omp parallel
#pragma omp atomic
    count++;
    *out = count;
  }
}
