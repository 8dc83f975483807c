// Each loop of a region is lifted on its own, whatever the team does between them.
//
// RUN: %build %cxx --berth-auto -O2 -fPIC -DOTHER_FILE -c %s -o %t.o
// RUN: %build %cxx --berth-auto -O2 %s %t.o -o %t
// RUN: %build %cxx --berth-auto -O0 -g %s %t.o -o %t.debug
// RUN: %run %lifted OMP_WAIT_POLICY=passive %t | FileCheck %s
// RUN: %run %lifted OMP_WAIT_POLICY=passive %t.debug | FileCheck %s
// RUN: %run %lifted BERTH_AUTO= BERTH_START_SECONDS=0 %t
// RUN: %run %lifted BERTH_AUTO= BERTH_START_SECONDS=1000 OMP_CANCELLATION=true %t

#include "Inputs/show.h"
#include <atomic>
#include <cfenv>
#include <omp.h>
#include <stdexcept>

#define APART __attribute__((noinline)) static
#define EACH for (int i = 0; i < N; i++)
enum { N = 300 };

void note(int *calls);
double shift(double *a, double by);

#ifdef OTHER_FILE

void note(int *calls) {
#pragma omp atomic
  *calls += omp_get_num_threads() + omp_in_parallel();
}

double shift(double *a, double by) {
#pragma omp for
  EACH a[i] += by;
  return 2 * by;
}

#else

// CHECK-LABEL: host region
// CHECK-NEXT: 6 0 0 a_calls:
APART void a_calls(double *a) {
  int calls = 0;
#pragma omp parallel
  for (int step = 0; step < 3; step++) {
    const int me = omp_get_thread_num();
    note(&calls);
#pragma omp master
    note(&calls);
#pragma omp for
    EACH a[i] += step;
    if (me == 0)
      printf("step %d: %g\n", step, a[5]);
#pragma omp barrier
#pragma omp for nowait
    EACH a[i] *= 2;
  }
  SHOW_NUMBER(calls);
}

// CHECK-NEXT: 2 0 1 b_mixed:
// CHECK-NEXT: because it uses a type that a GPU lacks
APART void b_mixed(double *a, double *b) {
  double sum = 0;
#pragma omp parallel
  {
#pragma omp for
    EACH a[i] += 1;
#pragma omp for schedule(static)
    EACH b[i] = a[N - 1 - i] / 3.0L * 3;
#pragma omp for reduction(+ : sum)
    EACH sum += b[i];
  }
  SHOW_NUMBER(sum);
}

// The last call has no team.
// CHECK-NEXT: 2 0 0 c_orphans:
APART void c_orphans(double *a) {
#pragma omp parallel
  shift(a, shift(a, 1));
  shift(a, 5);
}

// CHECK-NEXT: 1 0 2 d_differing:
// CHECK-NEXT: 2 because its threads have values of their own
APART void d_differing(double *a) {
#pragma omp parallel
  {
    double weights[4] = {1, 2, 3, 4}, factor = 1;
    for (int round = 0; round < 3; round++) {
#pragma omp master
      round == 1 ? factor = 2 : round == 2 ? (factor = 1, weights[int(a[0]) & 3] = 9) : 0;
#pragma omp barrier
#pragma omp for schedule(static, 7)
      EACH a[i] = a[i] / 2 * factor + weights[i % 4];
    }
  }
}

// The barrier that ends the tasks is within the kernel.
// CHECK-NEXT: 1 0 0 e_tasks:
APART void e_tasks(double *a) {
  double total = 0, start = 0;
#pragma omp parallel
  {
#pragma omp single nowait
#pragma omp task shared(total)
    {
      for (start = omp_get_wtime(); omp_get_wtime() < start + 0.02;) {
      }
      total = 1000;
    }
    double own = 0;
#pragma omp for
    EACH own += int(a[i]);
#pragma omp atomic
    total += own;
  }
  SHOW_NUMBER(total);
}

// CHECK-NEXT: 2 0 0 f_exceptions:
APART void f_exceptions(double *a) {
#pragma omp parallel
  for (int round = 0; round < 2; round++) {
    double by = 1;
    try {
      if (round == 1)
        throw std::runtime_error("again");
    } catch (const std::exception &) {
      by = 3;
    }
#pragma omp for
    EACH a[i] += by;
  }
}

// One thread comes to the loop only once another has left it.
// CHECK-NEXT: 0 0 1 g_waiting:
// CHECK-NEXT: because its threads come to it at different times
APART void g_waiting(double *a) {
  std::atomic<bool> has_left = false;
#pragma omp parallel num_threads(2)
  {
    while (omp_get_thread_num() == 0 && !has_left) {
    }
#pragma omp for nowait
    EACH a[i] += 1;
    has_left = true;
  }
}

// CHECK-NEXT: 1 0 1 h_rounding:
// CHECK-NEXT: because the program has changed the rounding mode
APART void h_rounding(double *a) {
#pragma omp parallel
  for (int mode : {FE_UPWARD, FE_TONEAREST}) {
    fesetround(mode);
#pragma omp for
    EACH a[i] /= 3;
  }
}

template <class Body> static void each(const Body &body) {
#pragma omp for
  EACH body(i);
}

// The closure is each thread's own, so only its caller can lift the loop.
// CHECK-NEXT: 1 0 0 i_closure:
APART void i_closure(double *a) {
#pragma omp parallel
  {
    double by = 4;
    each([&](int i) { a[i] += by; });
  }
}

// The inner region's loop is not the outer team's.
// CHECK-NEXT: 1 0 0 j_nested:
// CHECK-NEXT: 0 0 1 j_nested:
APART void j_nested(double *a) {
#pragma omp parallel
  {
#pragma omp single
#pragma omp parallel
    shift(a, 1);
    shift(a, 2);
  }
}

// CHECK: 1 0 0 k_clauses:
APART void k_clauses(double *a) {
  int place = 0, last = 0, sum = 0, calls = 0;
#pragma omp parallel
  {
    note(&calls);
#pragma omp for linear(place : 2) lastprivate(last) reduction(+ : sum)
    for (int i = 0; i < N / 2; i++) {
      sum += last = int(a[place]);
      place += 2;
    }
  }
  SHOW_NUMBER(place + 1000 * last + 1e6 * sum);
}

static void count(double *a, double *own) {
#pragma omp for
  EACH {
    a[i] += 1;
    if (own)
      *own = a[i];
  }
}

// Both calls come to the same loop.
// CHECK: l_two_ways:
APART void l_two_ways(double *a) {
#pragma omp parallel
  for (int round = 0; round < 20; round++) {
    double own = 0;
    if (omp_get_thread_num() == 0)
      count(a, &own);
    else
      count(a, nullptr);
#pragma omp for schedule(dynamic)
    EACH a[i] += 2;
  }
}

// Some threads never come to its loops, and later regions go on.
APART void m_cancelled(double *a) {
  for (int round = 0; round < 20; round++) {
#pragma omp parallel
    {
#pragma omp cancel parallel if (round == 3 && omp_get_thread_num() == 1)
#pragma omp for
      EACH a[i] = round;
    }
  }
}

int main() {
  double *a = numbers(N, 1), *b = numbers(N, 2);
  a_calls(a);
  b_mixed(a, b);
  c_orphans(a);
  SHOW(a, N);
  d_differing(a);
  e_tasks(a);
  f_exceptions(a);
  g_waiting(a);
  h_rounding(a);
  i_closure(a);
  j_nested(a);
  k_clauses(a);
  l_two_ways(a);
  SHOW(a, N);
  m_cancelled(a);
  SHOW(b, N);
}

#endif
