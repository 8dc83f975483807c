// BERTH_CHECK=1 names each mistake in mapping once, and is silent on what only looks like one.
// RUN: %build %cc -O2 %s -o %t
// RUN: %build %cc -O0 %s -o %t.eager
// DEFINE: %{expect} = FileCheck %s --implicit-check-not=warning:
// RUN: %run env BERTH_CHECK=1 %t 2>&1 | %{expect}
// RUN: %run env BERTH_CHECK=1 %t.eager 2>&1 | %{expect}
// RUN: %run %t 2>&1 | not grep berth
// RUN: %run env BERTH_CHECK=yes not %t 2>&1 | grep "BERTH_CHECK=yes: expected 1 or 0"
#include "Inputs/check.h"

enum { N = 1000 };

static void adds_to_what_is_not_uploaded(float *sums) {
  for (int round = 0; round < 3; round++) {
// CHECK: warning: {{.*}}check-mistakes.c:[[@LINE+1]]: 'sums[:N]' is not uploaded, and kernel adds_to_what_is_not_uploaded:[[@LINE+1]] reads
#pragma omp target teams distribute parallel for map(from : sums[ : N])
    for (int i = 0; i < N; i++)
      sums[i] += 1;
  }
}

static void uploads_too_little(float *in, float *out) {
// CHECK: warning: {{.*}}:[[@LINE+1]]: 'in[:N]' is not uploaded, and kernel uploads_too_little:[[@LINE+4]] reads
#pragma omp target data map(alloc : in[ : N])
  {
#pragma omp target update to(in[ : N - 1])
#pragma omp target teams distribute parallel for map(from : out[ : N])
    for (int i = 0; i < N; i++)
      out[i] = in[i];
  }
}

static void forgets_the_result(float *grid) {
// CHECK: warning: {{.*}}:[[@LINE+1]]: 'grid[:N]' never comes back, though kernel forgets_the_result:[[@LINE+3]] has
#pragma omp target data map(to : grid[ : N])
  for (int step = 0; step < 3; step++)
#pragma omp target teams distribute parallel for
    for (int i = 0; i < N; i++)
      grid[i] = i + step;
}

static void forgets_an_update(float *weights, float *out) {
// CHECK: warning: {{.*}}:[[@LINE+1]]: 'weights[:N]' has changed on the host since it was copied, and kernel forgets_an_update:[[@LINE+4]]
#pragma omp target data map(to : weights[ : N])
  {
    weights[500] += 3;
#pragma omp target teams distribute parallel for map(to : weights[ : N]) map(from : out[ : N])
    for (int i = 0; i < N; i++)
      out[i] = weights[i];
  }
}

static void brings_back_nothing(float *input) {
// CHECK: warning: {{.*}}:[[@LINE+1]]: 'input[:N]' is copied back over the host's values
#pragma omp target data map(from : input[ : N])
  {
  }
}

static void is_right(float *a, float *space, float *out) {
  struct {
    int scale, host_count;
  } state = {2, 0};
  for (int i = 0; i < N; i++)
    a[i] = i;
#pragma omp target data map(to : a[ : N], state) map(alloc : space[ : N]) map(from : out[ : N])
  for (int step = 0; step < 3; step++) {
    state.host_count++;
    a[7] = step;
#pragma omp target update to(a[7 : 1])
#pragma omp target teams distribute parallel for
    for (int i = 0; i < N; i++) {
      out[i] = step > 0 ? space[i] : 0;
      space[i] = a[i] * state.scale;
    }
  }
  EXPECT(out[7], 2);
  EXPECT(out[9], 18);
}

int main(void) {
  float *a = calloc(N, sizeof *a), *b = calloc(N, sizeof *b), *c = calloc(N, sizeof *c);
  adds_to_what_is_not_uploaded(a);
  uploads_too_little(b, a);
  forgets_the_result(b);
  forgets_an_update(b, a);
  brings_back_nothing(a);
  is_right(a, b, c);
// CHECK: warning: {{.*}}:[[@LINE+1]]: 'c[:N]' never comes back
#pragma omp target enter data map(to : c[ : N])
#pragma omp target
  c[0] = -1;
  // CHECK: berth: check: no false claim; launches: 12 (0 checked only in part), {{.*}} warnings: 6
}
