// Tuning leaves a program's results alone, and later runs follow it or say why not.
// REQUIRES: gpu
// RUN: %build %cc -O2 --berth-variants=all %s -o %t
// RUN: %build %cc -O2 %s -o %t.rebuilt
// RUN: %run rm -rf "%t é" && mkdir "%t é" && cp %t "%t é/program"
// RUN: %run export BERTH_TUNING="%t é/cache/tuning.json"
// RUN: %run berth tune -- "%t é/program" -x 2>&1 | FileCheck %s --check-prefixes=CHECK,TUNE

// Each wish is met or dropped, whatever the launch.
// RUN: %run %python %S/Inputs/wishes.py "%t é/program" | FileCheck %s --check-prefix=WISHES
// RUN: %run env BERTH_DISABLE=tuning %report "%t é/program" 2>&1 | FileCheck %s --implicit-check-not=tuned

// RUN: %run cp %t.rebuilt "%t é/program"
// RUN: %run %report "%t é/program" 2>&1 | FileCheck %s --check-prefixes=STALE,CHECK --implicit-check-not=tuned
// RUN: %run truncate -s 100 "$BERTH_TUNING"
// RUN: %run "%t é/program" 2>&1 | FileCheck %s --check-prefixes=DAMAGED,CHECK
// RUN: %run berth tune -- "%t é/program" 2>&1 | FileCheck %s --check-prefixes=CHECK,ASIDE
// RUN: %run "%t é/program" 2>&1 | FileCheck %s --implicit-check-not=warning

// STALE: warning: the tuning of {{.*}}program is for another build and is ignored
// DAMAGED: warning: the tuning in {{.*}} is ignored: it is damaged
// CHECK: printed once
// CHECK-NEXT: done
// TUNE-DAG: accumulate:
// TUNE-DAG: total:
// TUNE: Stored in
// ASIDE: the earlier tuning is now in {{.*}}tuning.json.old
// WISHES: {{[1-9][0-9]*}} runs, with textures, merged and staged among them
#include "Inputs/check.h"

enum { N = AT_SIZE(768, 128) };

static void accumulate(const float *a, float *c, int n) {
#pragma omp target teams distribute parallel for collapse(2)
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++)
      for (int k = 0; k < n; k++)
        c[i * n + j] += a[i * n + k] * a[k * n + j];
}

static double total(const float *c, int n) {
  double sum = 1;
#pragma omp target teams distribute parallel for reduction(+ : sum)
  for (int i = 0; i < n * n; i++)
    sum += c[i];
  return sum;
}

int main(void) {
  float *a = malloc(sizeof(float) * N * N), *c = calloc(N * N, sizeof(float));
  for (int i = 0; i < N * N; i++)
    a[i] = 1;
#pragma omp target data map(to : a[ : N * N], c[ : N * N])
  {
    accumulate(a, c, N);
    accumulate(a, c, N);
    EXPECT(total(c, N), 1 + 2LL * N * N * N);
  }
#pragma omp target
  printf("printed once\n");
  puts("done");
}
