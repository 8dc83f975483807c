// Each spelling of a parallel loop is a nest, and each refusal names its cause and its line.
// RUN: %device %s -fverify-intermediate-code %remarks | FileCheck %s
#include <math.h>
#include <stdlib.h>

#define TARGET(...) DIRECTIVE(omp target __VA_ARGS__)
#define DIRECTIVE(...) _Pragma(#__VA_ARGS__)
#define BY_COLUMNS for (int j = 0; j < n; j++) for (int i = 0; i < n; i++)
#define FILL(name, value, ...) void name(double *a, int n) { TARGET(__VA_ARGS__ collapse(2)) BY_COLUMNS a[i * n + j] = value; }

// CHECK-DAG: kernel teams_alone:{{.*}} run along loop 1 of 2
FILL(teams_alone, 0, teams distribute)
// CHECK-DAG: kernel teams_in_blocks:{{.*}} run along loop 1 of 2
FILL(teams_in_blocks, 0, teams distribute dist_schedule(static))
// CHECK-DAG: kernel teams_and_simd:{{.*}} run along loop 1 of 2
FILL(teams_and_simd, 0, teams distribute simd)
// CHECK-DAG: kernel threads_alone:{{.*}} run along loop 1 of 2
FILL(threads_alone, 0, parallel for)
// CHECK-DAG: kernel guided_threads:{{.*}} run along loop 1 of 2
FILL(guided_threads, 0, parallel for schedule(guided))
// CHECK-DAG: kernel dynamic:{{.*}} run along loop 1 of 2
FILL(dynamic, 0, teams distribute parallel for schedule(dynamic))
// CHECK-DAG: kernel sine:{{.*}} run along loop 1 of 2
FILL(sine, sin(a[i * n + j]), teams distribute parallel for)

// CHECK-DAG: kernel in_chunks:{{.*}} one team runs the whole loop, because its schedule has a chunk size
FILL(in_chunks, 0, parallel for schedule(static, 8))
// CHECK-DAG: kernel teams_in_chunks:{{.*}} each team has one thread, because its schedule has a chunk size
FILL(teams_in_chunks, 0, teams distribute dist_schedule(static, 8))
// CHECK-DAG: kernel in_order:{{.*}} because it has an ordered clause
FILL(in_order, 0, parallel for ordered)
// CHECK-DAG: kernel perhaps_serial:{{.*}} because its if or num_threads clause may leave it one thread
FILL(perhaps_serial, 0, parallel for if (parallel : n > 9))

void allocates(double **rows, int n) {
  TARGET(teams distribute)
  for (int i = 0; i < n; i++)
    // CHECK-DAG: spellings.c:[[#@LINE+1]]:{{.*}} kernel allocates:{{.*}} because it allocates
    rows[i] = malloc(800);
}

void waits(volatile int *is_done, int n) {
  TARGET(parallel for schedule(dynamic))
  for (int i = 1; i < n; i++) {
    // CHECK-DAG: spellings.c:[[#@LINE+1]]:{{.*}} kernel waits:{{.*}} because an iteration may wait for another
    while (!is_done[i - 1])
      ;
    is_done[i] = 1;
  }
}

void counts_teams(int *a, int *teams, int n) {
#pragma omp target teams
  {
    // CHECK-DAG: spellings.c:[[#@LINE+2]]:{{.*}} kernel counts_teams:{{.*}} because code outside its loop has an effect
#pragma omp atomic
    ++*teams;
#pragma omp distribute
    for (int i = 0; i < n; i++)
      a[i] = 0;
  }
}

// CHECK-DAG: kernel repeats:{{.*}} because it is not one plain parallel loop
void repeats(int *a, int n) {
#pragma omp target teams
  for (int step = 0; step < n; step++)
#pragma omp distribute dist_schedule(static)
    for (int i = 0; i < n; i++)
      a[i]++;
}
