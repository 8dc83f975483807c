// Large kernels are sliced, small copies are batched, and work on several lanes keeps its order.
// RUN: %build %cc -O2 %s -o %t
// RUN: %run %report %t 2>&1 | FileCheck %s --check-prefixes=CHECK,%kind
// RUN: %run %report BERTH_DISABLE=slice,batch %t 2>&1 | FileCheck %s --check-prefix=OFF
// RUN: %run env BERTH_DISABLE=overlap %t
// CHECK: copies_batched {{[0-9]{3}$}}
// GPU-DAG: 1 {{[01]}} 0 0 0 asks_for_its_team
// GPU-DAG: 1 {{[01]}} 0 0 1 element_wise
// GPU-DAG: 1 {{[01]}} 0 0 0 gathers
// GPU-DAG: 1 {{[01]}} 0 0 1 stencil
// CPU: 1 0 0 0 0 element_wise
// OFF: copies_batched 0
// OFF: 1 {{[01]}} 0 0 0 element_wise
#define N AT_SIZE(6000011, 4300003)
#include "Inputs/kernels.h"

#define LOOP _Pragma("omp target teams distribute parallel for map(to : in[:N]) map(out[:N])")
#define EACH(result)                                                                               \
  for (int i = 1; i < N - 1; i++)                                                                  \
    EXPECT(out[i], result)

static void element_wise(int *in, int *out) {
  LOOP for (int i = 0; i < N; i++) out[i] = in[i] + 1;
  EACH(i + 1);
}

static void stencil(int *in, int *out) {
  LOOP for (int i = 1; i < N - 1; i++) out[i] += in[i - 1] + in[i + 1];
  EACH(3 * i + 1);
}

static void gathers(int *in, int *out) {
  LOOP for (int i = 0; i < N; i++) out[i] = in[N - 1 - in[i]];
  EACH(N - 1 - i);
}

static void asks_for_its_team(int *in, int *out) {
  LOOP for (int i = 0; i < N; i++) out[i] = in[i] + (omp_get_team_num() < omp_get_num_teams());
  EACH(i + 1);
}

static void rows(void) {
  static int matrix[100][1000];
#pragma omp target data map(matrix)
  {
    for (int row = 0; row < 100; row++) {
      matrix[row][0] = row;
#pragma omp target update to(matrix[row][0 : 1])
    }
#pragma omp target teams distribute parallel for
    for (int row = 0; row < 100; row++)
      matrix[row][1] = matrix[row][0] + 1;
  }
  for (int row = 0; row < 100; row++)
    EXPECT(matrix[row][1], row + 1);
}

// Two chains of kernels that are independent until the last joins them.
static void chains(int *in, int *out) {
  number(in), number(out);
  for (int round = 0; round < AT_SIZE(3, 1); round++)
    add(in, 1), add(out, 2);
  LOOP for (int i = 0; i < N; i++) out[i] -= in[i];
  add(in, 100);
  EACH(AT_SIZE(3, 1));
}

int main(void) {
  int *in = zeros(), *out = zeros();
  for (int i = 0; i < N; i++)
    in[i] = i;
  void (*volatile tests[])(int *, int *) = {element_wise, stencil, gathers, asks_for_its_team, chains};
  for (int i = 0; i < 5; i++) {
    tests[i](in, out);
    // The next kernel has its input to wait for.
    __asm__ volatile("" ::: "memory");
  }
  rows();
}
