// `copyprivate`, loops with `ordered(n)`, and the routines for allocators.
// RUN: %build %cc -O2 -Wno-deprecated-declarations -w %s -o %t && %cc -O0 -w %s -o %t.debug
// RUN: %run %t && %t.debug
#include "../Inputs/check.h"
#include <omp.h>

static void broadcast(int threads) {
  long sum = 0;
#pragma omp target teams num_teams(2) map(sum)
#pragma omp parallel num_threads(threads)
  for (int round = 1; round < 3; round++) {
    int number = 0, table[3] = {0};
#pragma omp single copyprivate(number, table)
    number = 7 * round, table[2] = round;
#pragma omp for
    for (int i = 0; i < 100; i++)
#pragma omp atomic
      sum += (number + table[2]) * (omp_get_team_num() == 0);
  }
  EXPECT(sum, 2400);
}

static void wavefront(int threads) {
  enum { N = 12 };
  long paths[N][N];
  for (int i = 0; i < N; i++)
    paths[0][i] = paths[i][0] = 1;
#pragma omp target parallel for ordered(2) num_threads(threads) map(paths)
  for (int i = 1; i < N; i++)
    for (int j = 1; j < N; j++) {
#pragma omp ordered depend(sink : i - 1, j) depend(sink : i, j - 1)
      paths[i][j] = paths[i - 1][j] + paths[i][j - 1];
#pragma omp ordered depend(source)
    }
  EXPECT(paths[N - 1][N - 1], 705432);
}

static void allocate(void) {
  int kept = 0, is_aligned = 0;
#pragma omp target map(kept, is_aligned)
  {
    const omp_alloctrait_t trait = {omp_atk_alignment, 256};
    const omp_allocator_handle_t before = omp_get_default_allocator();
    const omp_allocator_handle_t own = omp_init_allocator(omp_default_mem_space, 1, &trait);
    omp_set_default_allocator(own);
    int *values = omp_alloc(8, omp_null_allocator);
    values[1] = 3, is_aligned = (size_t)values % 256 == 0;
    omp_set_default_allocator(before);
    values = omp_realloc(values, 64, omp_null_allocator, omp_null_allocator);
    kept = values[1];
    omp_free(values, own);
  }
  EXPECT(kept + is_aligned, 4);
}

int main(void) {
  for (int threads = 1; threads < 70; threads += 21)
    broadcast(threads), wavefront(threads);
  allocate();
}
