// RUN: %device %s %remarks | FileCheck %s
// RUN: %device %s -fverify-intermediate-code | FileCheck %s --check-prefix=PTX
// RUN: %device %s --berth-disable=coalesce %remarks | not grep "neighbouring threads"
// RUN: %device %s -emit-llvm -Xclang -disable-llvm-passes > %t.ll
// RUN: %opt -passes=berth-flatten,berth-team-code,berth-nests,verify %t.ll | FileCheck %s --check-prefix=NEST
#include <omp.h>

#define LOOP(clauses) _Pragma(#clauses)
#define NEST LOOP(omp target teams distribute parallel for collapse(2))
#define ROWS for (int i = 0; i < n; i++)
#define COLUMNS for (int j = 0; j < n; j++)

// CHECK-DAG: rows_first:{{.*}} neighbouring threads run along loop 2 of 2
// NEST-LABEL: define {{.*}}@berth.nest.{{.*}}_rows_first_
// NEST: @__berth_nest_next()
// NEST: @__berth_nest_digit(i32 0)
// NEST: @__berth_nest_digit(i32 1)
// NEST-NOT: {{sdiv|static_init}}
// NEST: {{^}}}
// PTX-LABEL: .entry {{.*}}_rows_first_{{.*}}_fast1(
// PTX-NOT: {{div\.|rem\.}}
// PTX: st.global
// PTX-NOT: {{div\.|rem\.}}
// PTX: .entry
void rows_first(float *a, float *b, int n) { NEST ROWS COLUMNS a[i * n + j] = b[i * n + j]; }

// CHECK-DAG: columns_first:{{.*}} neighbouring threads run along loop 1 of 2
void columns_first(float *a, float *b, int n) { NEST COLUMNS ROWS a[i * n + j] = b[i * n + j]; }

// CHECK-DAG: middle:{{.*}} neighbouring threads run along loop 2 of 3
void middle(float *a, int n) {
  LOOP(omp target teams distribute parallel for collapse(3))
  ROWS for (int k = n - 1; k >= 0; k--) COLUMNS a[(i * n + j) * n + k] += 1;
}

// The store decides.
// CHECK-DAG: transpose:{{.*}} neighbouring threads run along loop 1 of 2
// CHECK-DAG: transpose:{{.*}} this read of 'b' may not be coalesced: neighbouring threads are a stride apart
void transpose(float *a, float *b, int n) { NEST ROWS COLUMNS a[j * n + i] = b[i * n + j]; }

// CHECK-DAG: scattered:{{.*}} this read of 'b' may not be coalesced: its index is loaded
// CHECK-DAG: scattered:{{.*}} this write of 'a' may not be coalesced: neighbouring threads are 64 bytes apart
void scattered(float *a, float *b, int *where, int n) {
  LOOP(omp target teams distribute parallel for) ROWS a[16 * i] = b[where[i]];
}

// CHECK-DAG: asks_for_its_thread:{{.*}} source's order, because it calls 'omp_get_thread_num', which may depend on its thread or team
static int thread(void) { return omp_get_thread_num(); }
void asks_for_its_thread(int *a, int n) { NEST COLUMNS ROWS a[i * n + j] = thread(); }

// CHECK-DAG: calls_unseen_code:{{.*}} source's order, because it calls 'unseen', which is out of sight
int unseen(void);
void calls_unseen_code(int *a, int n) { NEST COLUMNS ROWS a[i * n + j] = unseen(); }

// CHECK-DAG: shares_a_team_variable:{{.*}} source's order, because it {{uses a team's memory|has a directive or a variable}}
void shares_a_team_variable(int *a, int n) {
  int table[100] = {1};
#pragma omp target teams firstprivate(table)
#pragma omp distribute parallel for
  ROWS a[i] = table[i % 100];
}

// CHECK-DAG: keeps_the_last:{{.*}} source's order, because it
int keeps_the_last(int *a, int n) {
  int last = 0;
  LOOP(omp target teams distribute parallel for lastprivate(last) map(last)) ROWS last = a[i];
  return last;
}

// CHECK-DAG: has_a_schedule:{{.*}} source's order, because its schedule has a chunk size
void has_a_schedule(int *a, int n) {
  LOOP(omp target teams distribute parallel for schedule(dynamic, 4)) ROWS a[i] = 0;
}

// CHECK-DAG: loads_its_bounds:{{.*}} source's order, because its bounds are not simple formulas
void loads_its_bounds(int *a, int *n) { NEST for (int i = 0; i < n[0]; i++) for (int j = 0; j < n[n[1]]; j++) a[i + j * 9] = 0; }

// CHECK-DAG: never_comes_round:{{.*}} source's order, because its loop
void never_comes_round(int *a, int n) { NEST ROWS COLUMNS __builtin_trap(); }
