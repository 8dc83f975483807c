// RUN: %device %s %remarks | grep 'Fuse]' | FileCheck %s
// RUN: %device %s | FileCheck %s --check-prefix=PTX
// RUN: %device %s --berth-disable=fuse | not grep _then_

// One nest may write what the other only reads.
// PTX-LABEL: .entry {{.*}}_step_{{.*}}_part_then_
// PTX-NOT: ld.global.nc
// PTX: ret;
void step(double *x, double *v, int n) {
#pragma omp target teams distribute parallel for
  for (int i = 0; i < n; i++)
    v[i] -= x[i];
  // CHECK: kernel step:[[@LINE+1]]: it is fused with a launch of step:[[@LINE-3]] just
#pragma omp target teams distribute parallel for
  for (int i = 0; i < n; i++)
    x[i] += v[i];
}

// CHECK-NOT: remark
void after_reduction(float *x, int n) {
  float sum = 0;
#pragma omp target teams distribute parallel for reduction(+ : sum)
  for (int i = 0; i < n; i++)
    sum += x[i]++;
#pragma omp target teams distribute parallel for
  for (int i = 0; i < n; i++)
#pragma omp atomic
    x[i / 2] += sum;
}

void with_last_value(short *x, int n) {
  short last;
#pragma omp target teams distribute parallel for lastprivate(last)
  for (int i = 0; i < n; i++)
    x[i] = last = i;
#pragma omp target teams distribute parallel for
  for (int i = 0; i < n; i++)
    x[i] += __builtin_printf("%d", last);
}
