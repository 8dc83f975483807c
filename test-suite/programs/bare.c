// An ompx_bare kernel has the grid and the shared memory that its clauses give. It needs a GPU.
// RUN: %build for level in 0 2; do %cc -O$level -fopenmp-extensions %s -o %t.$level || exit; done
// RUN: %run %if gpu %{ %t.0 && %t.2 %} %else %{ true %}
// RUN: %run %if gpu %{ not %t.2 many 2>&1 | FileCheck %s --check-prefix=MANY %} %else %{ true %}
// RUN: %run %if cpu %{ not %t.2 2>&1 | FileCheck %s --check-prefix=HOST %} %else %{ true %}
// RUN: %run not env OMP_TARGET_OFFLOAD=disabled %t.2 2>&1 | FileCheck %s --check-prefix=HOST
#include "Inputs/check.h"
#include <ompx.h>

enum { MOST = 2 * 3 * 2 * 4 * 4 * 2 };

static void expect_ones(int *ran, int count) {
  for (int i = 0; i < MOST; ran[i++] = 0)
    EXPECT(ran[i], i < count);
}

static int place(void) {
  int number = 0;
  for (int dimension = 2; dimension >= 0; dimension--)
    number = number * ompx_grid_dim(dimension) + ompx_block_id(dimension);
  for (int dimension = 2; dimension >= 0; dimension--)
    number = number * ompx_block_dim(dimension) + ompx_thread_id(dimension);
  return number;
}

int main(int count, char **arguments) {
  int ran[MOST] = {0}, threads = count > 1 ? 5000 : 64;
  // HOST: berth: error: {{.*}}bare.c:[[#@LINE+2]]: an ompx_bare kernel runs only on a GPU
  // MANY: bare.c:[[#@LINE+1]]: {{.*}} can have {{[0-9]+}} threads, not 5000; lower its thread_limit
#pragma omp target teams ompx_bare num_teams(4) thread_limit(threads) map(ran)
  ran[place()]++;
  expect_ones(ran, 256);
#if __clang_major__ > 19
#pragma omp target teams ompx_bare num_teams(2, 3) thread_limit(4, 4) map(ran)
  ran[place()]++;
  expect_ones(ran, 96);
#pragma omp target teams ompx_bare num_teams(2, 3, 2) thread_limit(4, 4, 2) map(ran)
  ran[place()]++;
  expect_ones(ran, MOST);
#endif
  // Each thread reads what another stored, at the far end of more than 48 KiB.
  for (int words = 64; words < 20000; words *= 256) {
#pragma omp target teams ompx_bare num_teams(2) thread_limit(64) ompx_dyn_cgroup_mem(4 * words) map(ran)
    {
      int *shared = (int *)llvm_omp_target_dynamic_shared_alloc() + words - 64, own = ompx_thread_id(0);
      shared[own] = place();
      ompx_sync_block_acq_rel();
      ran[shared[63 - own]] += ompx_shfl_down_sync_i(~0U, own % 32, 1, 32) == (own % 32 < 31 ? own % 32 + 1 : 31);
    }
    expect_ones(ran, 128);
  }
}
