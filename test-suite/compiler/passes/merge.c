// RUN: %device %s %remarks | FileCheck %s
// RUN: %device %s -fverify-intermediate-code | FileCheck %s --check-prefix=PTX
// RUN: %device %s --berth-disable=merge %remarks | not grep "one thread runs . by"

#define NEST _Pragma("omp target teams distribute parallel for collapse(2)") for (int i = 0; i < n; i++) for (int j = 0; j < n; j++)
#define AT (i * n + j)

// All four loads come before the first store.
// CHECK-DAG: element_wise:{{.*}} one thread runs 1 by 4 iterations
// PTX-LABEL: .entry {{.*}}_element_wise_{{.*}}_fast0(
// PTX-NOT: st.global
// PTX-COUNT-4: ld.global.nc
// PTX-COUNT-4: st.global
// PTX-NOT: {{ld|st}}.global
// PTX: .entry
void element_wise(float *a, float *b, int n) { NEST a[AT] = 2 * b[AT]; }

// The sixteen sums stay in registers.
// CHECK-DAG: product:{{.*}} one thread runs 4 by 4 iterations
// PTX-LABEL: .entry {{.*}}_product_{{.*}}_fast0(
// PTX-COUNT-64: fma.rn.f32
// PTX-COUNT-16: st.global
// PTX-NOT: st.global
// PTX: .entry
void product(float *a, float *b, float *c, int n) {
  NEST for (int k = 0; k < n; k++) c[AT] += a[i * n + k] * b[k * n + j];
}

// CHECK-DAG: light_stream:{{.*}} one thread runs 4 by 1 iterations
void light_stream(float *a, float *b, int n) {
#pragma omp target teams distribute parallel for
  for (int i = 0; i < n; i++)
    a[i] = b[i];
}

// CHECK-DAG: branches:{{.*}} not merged, because neighbouring iterations may take different branches
void branches(float *a, float *b, int n) { NEST if (i != j) a[AT] = b[AT]; }

// CHECK-DAG: indexes_by_its_output:{{.*}} not merged, because what it writes may steer
void indexes_by_its_output(int *a, int *b, int n) { NEST a[AT] = b[a[AT]]; }

// CHECK-DAG: divides_by_its_output:{{.*}} not merged, because what it writes may steer
void divides_by_its_output(int *a, int *b, int n) { NEST a[AT] = b[AT] / a[AT]; }

// CHECK-DAG: is_atomic:{{.*}} not merged, because it has an atomic or volatile access
void is_atomic(int *a, int *b, int n) {
  NEST {
#pragma omp atomic
    a[j] += b[AT];
  }
}

// CHECK-DAG: has_an_array:{{.*}} not merged, because
void has_an_array(int *a, int *b, int n) {
  NEST {
    int own[8] = {0};
    own[b[AT]] = 1;
    a[AT] = own[b[j]];
  }
}

// CHECK-DAG: reduces:{{.*}} not merged, because a thread carries a value
int reduces(int *a, int n) {
  int sum = 0;
#pragma omp target teams distribute parallel for collapse(2) reduction(+ : sum)
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++)
      sum += a[AT];
  return sum;
}
