// RUN: %device %s -O0 -emit-llvm | FileCheck %s

// The program's own accesses are left alone.
// CHECK-LABEL: define {{.*}}__omp_offloading_{{.*}}count
// CHECK:       store i16 {{.*}}, align 2

// CHECK-LABEL: define {{.*}}shuffle_and_reduce
// CHECK:       store i16 {{.*}}, align 1

// Three words go round a loop, and the last `short` is 12 bytes in.
// CHECK-LABEL: define {{.*}}inter_warp_copy
// CHECK:       [[FROM:%.*]] = getelementptr {{.*}}i8, ptr {{.*}}, i64 12
// CHECK-NEXT:  load i16, ptr [[FROM]], align 1
// CHECK:       [[TO:%.*]] = getelementptr {{.*}}i8, ptr {{.*}}, i64 12
// CHECK-NEXT:  store i16 {{.*}}, ptr [[TO]], align 1
// `sum` is one whole word, so it is taken from its start.
// CHECK-NOT:   getelementptr i8
// CHECK:       store i32 {{.*}}, align 1
// CHECK-LABEL: define {{.*}}list_to_global_copy
// CHECK:       @llvm.memcpy{{.*}}(ptr %{{[0-9]+}}, ptr %{{[0-9]+}}, i64 14
void count(int n, short *out, int *total) {
  short counts[7] = {};
  int sum = 0;
#pragma omp target teams distribute parallel for reduction(+ : counts, sum)
  for (int i = 0; i < n; i++)
    counts[i % 7]++, sum++;
  *out = counts[6], *total = sum;
}
