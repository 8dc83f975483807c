// Clauses that a program can observe: a taskloop's sizes, a conditional lastprivate, an allocator's pool.
// RUN: %build %cxx -O2 -Wno-pass-failed %s -o %t
// RUN: %run %t
// RUN: %run env KMP_TEAMS_THREAD_LIMIT=16 OMP_TEAMS_THREAD_LIMIT=8 OMP_NUM_THREADS=8 %t
#include "Inputs/check.h"

struct Counter {
  int seen = 0;
  Counter() = default;
  Counter(const Counter &other) : seen(other.seen) {}
};

// Each task counts its iterations from 0.
#define EXPECT_TASKS(clause, count, tasks, largest)                                                \
  do {                                                                                             \
    int starts = 0, most = 0, last = -1, sum = 0;                                                  \
    unsigned iterations = count;                                                                   \
    _Pragma("omp target map(starts, most, last, sum)") {                                           \
      Counter own;                                                                                 \
      _Pragma(clause) for (unsigned i = 0; i < iterations; i++) {                                  \
        starts += own.seen++ == 0, last = i, sum += i;                                             \
        most = own.seen > most ? own.seen : most;                                                  \
      }                                                                                            \
    }                                                                                              \
    EXPECT(starts, tasks);                                                                         \
    EXPECT(most, largest);                                                                         \
    EXPECT(sum, count * (count - 1) / 2);                                                          \
    EXPECT(count == 0 || last == count - 1, 1);                                                    \
  } while (0)

static void taskloops() {
  EXPECT_TASKS("omp taskloop grainsize(10) firstprivate(own) shared(starts, most) lastprivate(last) reduction(+ : sum)", 105, 10, 11);
  EXPECT_TASKS("omp taskloop grainsize(strict : 10) firstprivate(own) lastprivate(last) default(shared)", 105, 11, 10);
  EXPECT_TASKS("omp taskloop grainsize(10) firstprivate(own) lastprivate(last) default(shared)", 7, 1, 7);
  EXPECT_TASKS("omp taskloop num_tasks(4) firstprivate(own) lastprivate(last) default(shared)", 10, 4, 3);
  EXPECT_TASKS("omp taskloop num_tasks(strict : 20) firstprivate(own) lastprivate(last) default(shared)", 10, 10, 1);
  EXPECT_TASKS("omp taskloop num_tasks(4) firstprivate(own) lastprivate(last) default(shared)", 0, 0, 0);
}

#if __clang_major__ > 19
#pragma omp begin declare target
static double last_multiple(int count, int of) {
  double found = -1;
#pragma omp parallel for lastprivate(conditional : found) schedule(dynamic)
  for (int i = 1; i < count; i++)
    if (i % of == 0)
      found = i;
  return found;
}

static int last_in_simd(int count, int of) {
  int found = -1;
#pragma omp simd lastprivate(conditional : found)
  for (int i = 1; i < count; i++)
    if (i % of == 0)
      found = i;
  return found;
}
#pragma omp end declare target

static void conditionals(int offloads) {
  const int rounds[][3] = {{1000, 7, 994}, {100, 30, 90}, {100, 200, -1}};
  for (const int *round : rounds) {
    int count = round[0], of = round[1], wanted = round[2], wrong = 0;
#pragma omp target teams num_teams(2) reduction(+ : wrong) if (offloads)
    {
      const int scale = omp_get_team_num() + 1, scaled = wanted < 0 ? -1 : wanted * scale;
      wrong += last_multiple(wanted < 0 ? count : scaled + 1, of * scale) != scaled;
      wrong += last_in_simd(count, of) != wanted;
    }
    EXPECT(wrong, 0);
  }
}
#else
static void conditionals(int) {}
#endif

static void pools() {
  int given = 0;
#pragma omp target map(given)
  {
    omp_alloctrait_t traits[] = {
        {omp_atk_pool_size, 4096}, {omp_atk_fallback, omp_atv_null_fb}, {omp_atk_alignment, 64}};
    const omp_allocator_handle_t pool = omp_init_allocator(omp_default_mem_space, 3, traits);
    void *first = omp_alloc(3000, pool), *second = omp_alloc(3000, pool);
    given = (first && (size_t)first % 64 == 0) + 10 * (second != nullptr);
    omp_free(first, pool);
    first = omp_alloc(3000, pool);
    given += 100 * (first != nullptr);
    omp_free(first, pool), omp_destroy_allocator(pool);
  }
  EXPECT(given, 101);
}

int main() { taskloops(), conditionals(0), conditionals(1), pools(); }
