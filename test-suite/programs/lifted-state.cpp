// What a thread keeps from one iteration for another gives the result that its share of the loop fixes.
// Only accumulators move to the device.
//
// RUN: %build %cxx --berth-auto -O2 %s -o %t
// RUN: %run %lifted %t | FileCheck %s
// RUN: %run %lifted BERTH_AUTO= BERTH_START_SECONDS=0 %t

#include "Inputs/check.h"
#include <algorithm>
#include <random>

#define APART extern "C" __attribute__((noinline))
#define EACH for (int i = 0; i < n; i++)
enum { THREADS = 4, SHARE = 64 * 50, N = THREADS * SHARE };
static int a[N], b[N];

// CHECK-LABEL: host region
// CHECK-NEXT: 0 0 1 a_window:
// CHECK-NEXT: because an iteration reads scratch space that it has not written
APART void a_window(int n) {
  int window[3];
#pragma omp parallel for schedule(static, 64) private(window)
  EACH {
    window[i % 3] = a[i];
    if (i % 64 >= 2)
      b[i] = window[0] + window[1] + window[2];
  }
  EACH EXPECT(i % 64 < 2 || b[i] == 3 * i - 3, 1);
}

// CHECK-NEXT: 0 0 1 b_generator:
// CHECK-NEXT: because
APART void b_generator(int n) {
  std::mt19937 generator(7), again(7);
#pragma omp parallel for firstprivate(generator)
  EACH b[i] = generator() / 2;
  for (int i = 0; i < SHARE; i++)
    EXPECT(b[SHARE + i], again() / 2);
}

// CHECK-NEXT: 0 0 1 c_flag:
// CHECK-NEXT: because an iteration may use the 'is_first
APART void c_flag(int n) {
  int is_first = 1, firsts = 0;
#pragma omp parallel for firstprivate(is_first) reduction(+ : firsts)
  EACH firsts += is_first, is_first = 0;
  EXPECT(firsts, THREADS);
}

// CHECK-NEXT: 1 0 0 d_slots:
APART void d_slots(int n) {
  int used = 0, slots[THREADS];
#pragma omp parallel
  {
    int own = 0;
#pragma omp for nowait
    EACH own += a[i] >= 0;
#pragma omp critical
    if (own > 0)
      slots[used++] = own;
  }
  EXPECT(used * slots[THREADS - 1], N);
}

// CHECK-NEXT: 1 0 0 e_means:
APART void e_means(int n) {
  double means = 0;
#pragma omp parallel
  {
    double own = 0, count = 0;
#pragma omp for nowait
    EACH own += a[i] % 2, count++;
#pragma omp atomic
    means += own / count;
  }
  EXPECT(means, THREADS / 2);
}

// CHECK-NEXT: 0 0 1 f_sum_of_maxima:
// CHECK-NEXT: because the loop may not update 'sum{{.*}}' by its reduction's operator alone
APART void f_sum_of_maxima(int n) {
  int sum = 0;
#pragma omp parallel for reduction(+ : sum)
  EACH sum = std::max(sum, a[i]);
  EXPECT(sum, (1 + 2 + 3 + 4) * SHARE - THREADS);
}

// CHECK-NEXT: 1 0 0 g_master:
APART void g_master(int n) {
#pragma omp parallel
  {
    int mine = 0;
#pragma omp master
    mine = 1;
#pragma omp for
    EACH b[i] = mine;
  }
  EACH EXPECT(b[i], i < SHARE);
}

// CHECK-NEXT: 1 0 0 h_by_hand:
APART void h_by_hand(int n, long sum, int most, bool is_found) {
  struct {
    long sum;
    int most, bins[8];
    bool is_found;
  } all = {0, -9};
#pragma omp parallel
  {
    long own = 0;
    int own_most = -5, bins[8] = {};
    bool own_found = false;
#pragma omp for nowait
    EACH {
      own += a[i], own_most = std::max(own_most, a[i]), bins[a[i] % 8]++;
      if (a[i] == 77)
        own_found = true;
    }
#pragma omp critical
    {
      all.sum += own, all.is_found = all.is_found || own_found;
      if (own_most > all.most)
        all.most = own_most;
      for (int k = 0; k < 8; k++)
        all.bins[k] += bins[k];
    }
  }
  EXPECT(all.sum == sum && all.most == most && all.bins[5] == n / 8 && all.is_found == is_found, 1);
}

int main(int argc, char **) {
  int n = N * argc;
  omp_set_num_threads(THREADS);
  EACH a[i] = i;
  a_window(n), b_generator(n), c_flag(n), d_slots(n), e_means(n), f_sum_of_maxima(n), g_master(n);
  h_by_hand(n, n * (n - 1L) / 2, n - 1, true), h_by_hand(n - N, 0, -5, false);
  puts("done");
}
