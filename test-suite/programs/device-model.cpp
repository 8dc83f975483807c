// What code on the device may use of OpenMP and of the C and C++ libraries.
// RUN: %build for level in 0 2; do %cxx -O$level -g %s -o %t.$level -Wno-openmp-mapping || exit; done
// RUN: %run for level in 0 2; do %t.$level | FileCheck %s || exit; done
// RUN: %run (%t.2 fail 2>&1 && echo survived || true) | FileCheck %s --check-prefix=ASSERT --implicit-check-not=survived
#include "Inputs/check.h"
#include <cassert>
#include <complex>

static void nesting() {
  int inner = 0, level = 0, ancestor = -1, singles = 0, threads = 0;
#pragma omp target parallel num_threads(2) map(inner, level, ancestor, singles, threads)
  {
#pragma omp single
    singles++, threads = omp_get_num_threads();
#pragma omp parallel num_threads(1)
    if (omp_get_ancestor_thread_num(1) == 1)
      inner = omp_get_num_threads(), level = omp_get_level(), ancestor = omp_get_team_size(1);
  }
  EXPECT(singles * 10000 + threads * 1000 + inner * 100 + level * 10 + ancestor, 12122);
}

[[gnu::noinline]] static void count_atomically(double *counter) {
#pragma omp atomic
  *counter += 1;
}

static void exclusion() {
  int critical = 0, locked = 0, nested = 0, order[200], next = 0;
  double atomic = 0;
#pragma omp target map(critical, locked, nested, atomic, order, next)
  {
    omp_lock_t lock;
    omp_nest_lock_t nest;
    omp_init_lock(&lock), omp_init_nest_lock(&nest);
#pragma omp parallel for ordered schedule(dynamic, 2)
    for (int i = 0; i < 400; i++) {
#pragma omp critical
      critical++;
      omp_set_lock(&lock), locked++, omp_unset_lock(&lock);
      omp_set_nest_lock(&nest), nested += omp_test_nest_lock(&nest);
      omp_unset_nest_lock(&nest), omp_unset_nest_lock(&nest);
      double own = 0;
      count_atomically(&own);
      for (; own > 0; own--)
        count_atomically(&atomic);
      if (i % 2) {
#pragma omp ordered
        order[next++] = i;
      }
    }
  }
  EXPECT(critical + locked + nested + atomic, 5 * 400);
  for (int i = 0; i < 200; i++)
    EXPECT(order[i], 2 * i + 1);
}

static void tasks() {
  int value = 0, sum = 0, last = 0;
#pragma omp target parallel num_threads(2) map(value, sum, last)
#pragma omp single
  {
#pragma omp task depend(out : value)
    value = 1;
#pragma omp task depend(inout : value) untied
    {
#pragma omp taskyield
      value *= 7;
    }
#pragma omp taskloop reduction(+ : sum) lastprivate(last)
    for (int i = 1; i <= 10; i++)
      sum += i, last = i;
#pragma omp taskwait
  }
  EXPECT(value + sum + last, 72);
}

struct Extent {
  int least, most;
};
#pragma omp declare reduction(widen:Extent : omp_out = {omp_in.least < omp_out.least ? omp_in.least : omp_out.least, omp_in.most > omp_out.most ? omp_in.most : omp_out.most}) initializer(omp_priv = {1 << 30, 0})
#pragma omp declare reduction(+ : std::complex<double> : omp_out += omp_in)

static void reductions() {
  int bins[5] = {};
  Extent extent = {500, 500};
  std::complex<double> sum;
#pragma omp target teams distribute parallel for reduction(+ : bins, sum) reduction(widen : extent)
  for (int i = 10; i < 10010; i++) {
    bins[i % 5]++;
    extent = {i < extent.least ? i : extent.least, i > extent.most ? i : extent.most};
    sum += std::complex<double>(0, 1) * std::complex<double>(1, i % 2);
  }
  EXPECT(bins[0] + bins[4], 4000);
  EXPECT(extent.least + extent.most, 10019);
  EXPECT(sum.real() + sum.imag(), 5000);
}

static void memory() {
  int total = 0;
#pragma omp target teams num_teams(1) map(total)
  {
    int in_team[4], *heap = (int *)malloc(4 * sizeof(int));
#pragma omp allocate(in_team) allocator(omp_pteam_mem_alloc)
#pragma omp parallel for
    for (int i = 0; i < 4; i++) {
      int *aligned = (int *)omp_aligned_alloc(256, sizeof(int), omp_default_mem_alloc);
      in_team[i] = heap[i] = *aligned = (size_t)aligned % 256 + i;
      omp_free(aligned, omp_default_mem_alloc);
    }
    total = in_team[3] + heap[2];
    free(heap);
  }
  EXPECT(total, 5);
}

int main(int argc, char **) {
  puts("first");
  // CHECK: first
  // CHECK-NEXT: second 2 2.5
  // CHECK-NEXT: third
  // ASSERT: argc == 1
#pragma omp target
  {
    printf("%s %d %.1f\n", "second", 2, 2.5);
    assert(argc == 1);
  }
  puts("third");
  nesting();
  exclusion();
  tasks();
  reductions();
  memory();
}
