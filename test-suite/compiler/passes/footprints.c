// RUN: %device %s %remarks | grep 'written before' | FileCheck %s --implicit-check-not=remark
// RUN: %device %s --berth-disable=dead-copy %remarks | not grep 'written before'

#define LOOP _Pragma("omp target teams distribute parallel for")
#define FOR for (int i = 0; i < n; i++)

// CHECK: remark: {{.*}} fills:{{.*}} 'a' is written before it is read
void fills(int *a, int *b, int n) { LOOP FOR a[i] = b[i]; }

// CHECK: remark: {{.*}} both_arms:{{.*}} 'a' is written before it is read
void both_arms(int *a, int *b, int n) { LOOP FOR if (b[i]) a[i] = 1; else a[i] = b[0]; }

// CHECK: remark: {{.*}} reads_its_own:{{.*}} 'a' is written before it is read
void reads_its_own(int *a, int *b, int n) { LOOP FOR a[i] = 1, b[i]++, b[i] += a[i]; }

// CHECK: remark: {{.*}} inner_loop:{{.*}} 'a' is written before it is read
void inner_loop(int *a, int n) { LOOP FOR for (int j = 0; j < n; j++) a[i * n + j] = j; }

void reads_first(int *a, int n) { LOOP FOR a[i] += 1; }
void reads_a_neighbour(int *a, int n) { LOOP FOR a[i] = a[i + n]; }
void under_a_condition(int *a, int *b, int n) { LOOP FOR if (b[i]) a[i] = 1; }
void scatters(int *a, int *b, int n) { LOOP FOR a[b[i]] = 1; }

void leaves_early(int *a, int *b, int n) {
  LOOP FOR for (int j = 0; j < n && b[j]; j++) a[i * n + j] = j;
}

#pragma omp declare target
void unseen(int *);
#pragma omp end declare target
void escapes(int *a, int n) { LOOP FOR unseen(a), a[i] = 1; }
