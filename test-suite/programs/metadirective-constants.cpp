// A metadirective whose condition is a constant expression is chosen when compiling.
// RUN: %build %cxx -O2 -std=c++17 -fopenmp-version=52 -Wall -Wextra -Wpedantic -Werror %s -o %t
// RUN: %run %t
#include "Inputs/check.h"

enum { N = 100, WEIGHT = 9 };
constexpr bool wide = sizeof(long) == 8;
static int a[N];

static int own = 1;
#pragma omp metadirective when(user = {condition(wide)} : threadprivate(own))

static int counts_calls() {
  int seen = 0;
#pragma omp metadirective when(user = {condition(!wide)} : parallel) otherwise(critical)
  {
    static int calls;
    seen = ++calls;
  }
  return seen;
}

// The loop of the other instance is not one that `parallel for` takes.
template <bool IsCounted, class Index> static void visit(Index first, Index last) {
#pragma omp metadirective when(user = {condition(IsCounted)} : parallel for)
  for (Index i = first; i < last; i++)
    a[int(i)]++;
}

static int looks_up(int wanted) {
  int found = 0;
#pragma omp metadirective when(user = {condition(wanted > 1)} : target map(found))
  {
    static const int table[] = {5, 6, 7};
    found = table[wanted] + 10 * !omp_is_initial_device();
  }
  return found;
}

int main(int one, char **) {
#pragma omp target map(a)
#pragma omp metadirective when(user = {condition(wide && N > 1)} : teams distribute parallel for)
  for (int i = 0; i < N; i++)
    a[i]++;
  visit<true>(0, N + 0), visit<false>(0.0, 50.0);
  EXPECT(10 * a[0] + a[N - 1], 32);

  int threads = 0;
#pragma omp metadirective when(user = {condition(one)} : parallel num_threads(2)) when(user = {condition(score(WEIGHT) : one)} : parallel num_threads(3))
#pragma omp atomic
  threads++;
  EXPECT(threads, 3);

#pragma omp parallel num_threads(2)
  own += omp_get_thread_num();
  EXPECT(own, 1);
  counts_calls();
  EXPECT(counts_calls(), 2);
  EXPECT(100 * looks_up(one) + looks_up(2 * one), 617);
}
