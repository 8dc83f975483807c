// Loops whose threads have memory or results of their own give what each thread's share gives on the host.
//
// RUN: %build %cxx --berth-auto -O2 -Wno-vla-cxx-extension %s -o %t
// RUN: %build %cxx --berth-auto -O1 -g -Wno-vla-cxx-extension %s -o %t.debug
// RUN: %run env OMP_NUM_THREADS=3 OMP_WAIT_POLICY=passive %lifted %t | FileCheck %s
// RUN: %run env OMP_NUM_THREADS=3 OMP_WAIT_POLICY=passive %lifted %t.debug | FileCheck %s
// RUN: %run %lifted BERTH_AUTO= BERTH_START_SECONDS=0 %t

#include "Inputs/show.h"
#include <omp.h>
#include <vector>

#define APART __attribute__((noinline)) static
#define EACH for (int i = 0; i < N; i++)
enum { N = 200, MOST_THREADS = 4, BINS = 8 };

// Fills scratch space and uses it.
#define WORK(own)                                                                                  \
  {                                                                                                \
    for (int k = 0; k < m; k++)                                                                    \
      (own)[k] = a[i] + k;                                                                         \
    for (int k = 0; k < m; k++)                                                                    \
      a[i] += (own)[m - 1 - k] * (k % 3);                                                          \
    a[i] = long(a[i]) % 101;                                                                       \
  }

// CHECK-LABEL: host region
// CHECK-NEXT: 1 0 1 a_allocated:
// CHECK-NEXT: because an iteration needs more scratch space
APART void a_allocated(double *a, int m) {
#pragma omp parallel
  {
    double *own = (double *)malloc(m * sizeof *own);
#pragma omp for
    EACH WORK(own);
    free(own);
  }
}

// CHECK-NEXT: 2 0 0 b_vector:
APART void b_vector(double *a, int m) {
#pragma omp parallel
  {
    std::vector<double> own(m);
#pragma omp for
    EACH WORK(own);
#pragma omp for
    EACH WORK(own);
  }
}

// CHECK-NEXT: 1 0 0 c_in_iteration:
// CHECK-NEXT: 1 0 0 c_in_iteration:
// CHECK-NEXT: 1 0 0 c_in_iteration:
APART void c_in_iteration(double *a, int m) {
#pragma omp parallel for
  EACH {
    std::vector<double> own(m);
    own[i % m] = 1;
    a[i] += own[int(a[i]) % m];
  }
#pragma omp parallel for
  EACH {
    double own[m];
    WORK(own);
  }
#pragma omp parallel for
  EACH {
    int *own = (int *)calloc(m, sizeof *own);
    own[i % m] = 1;
    a[i] += own[int(a[i]) % m];
    free(own);
  }
}

// CHECK-NEXT: 1 0 0 d_by_number:
// CHECK-NEXT: 1 0 0 d_by_number:
APART void d_by_number(double *a, int m) {
  double *all = new double[MOST_THREADS * m], rows[MOST_THREADS][20];
#pragma omp parallel for
  EACH WORK(all + omp_get_thread_num() * m);
  delete[] all;
#pragma omp parallel
  {
    double *own = rows[omp_get_thread_num()];
#pragma omp for
    EACH WORK(own);
  }
}

static double of_thread[20], also_read[20];
#pragma omp threadprivate(of_thread, also_read)

// CHECK-NEXT: 1 0 0 e_threadprivate:
APART void e_threadprivate(double *a, int m) {
#pragma omp parallel for
  EACH WORK(of_thread);
}

// CHECK-NEXT: 0 0 1 f_read_later:
// CHECK-NEXT: because it uses a thread-local variable
// CHECK-NEXT: 0 0 1 f_read_later:
// CHECK-NEXT: because it writes memory that it chooses by its thread's number
// CHECK-NEXT: 0 0 1 f_read_later:
// CHECK-NEXT: because it uses memory that each thread has allocated for itself
APART void f_read_later(double *a, int m) {
#pragma omp parallel for
  EACH WORK(also_read);
  SHOW(also_read, m);
  double *all = numbers(MOST_THREADS * m, 0);
#pragma omp parallel for
  EACH WORK(all + omp_get_thread_num() * m);
  SHOW(all, MOST_THREADS * m);
#pragma omp parallel
  {
    double *own = (double *)malloc(m * sizeof *own);
#pragma omp for
    EACH WORK(own);
    a[omp_get_thread_num()] += own[1];
    free(own);
  }
}

// CHECK-NEXT: 0 0 1 g_stale:
// CHECK-NEXT: because an iteration may use the '{{.*}}' that the same thread left
APART void g_stale(double *a, int m) {
#pragma omp parallel
  {
    std::vector<double> own(m);
#pragma omp for
    EACH own[i % m] = i, a[i] += own[(i + 1) % m];
  }
}

// Each share is a launch.
// CHECK-NEXT: 1 0 0 h_slots:
// CHECK-NEXT: 1 0 0 h_slots:
// CHECK-NEXT: 1 0 0 h_slots:
// CHECK-NEXT: 1 0 0 h_slots:
APART void h_slots(double *a) {
  double sums[MOST_THREADS] = {1, 2, 3}, greatest[MOST_THREADS] = {};
  int bins[MOST_THREADS][BINS] = {};
#pragma omp parallel for
  EACH sums[omp_get_thread_num()] += a[i];
  SHOW(sums, MOST_THREADS);
#pragma omp parallel for
  EACH if (i % 3) bins[omp_get_thread_num()][int(a[i]) % BINS]++;
  SHOW(&bins[0][0], MOST_THREADS * BINS);
#pragma omp parallel
  {
    const int me = omp_get_thread_num();
    double own = me, most = -1;
#pragma omp for nowait
    EACH own += a[i], most = a[i] + i > most ? a[i] + i : most;
    sums[me] = own, greatest[me] = most;
  }
  SHOW(sums, MOST_THREADS);
  SHOW(greatest, MOST_THREADS);
  double spaced[MOST_THREADS * BINS] = {};
  const long apart = long(a[0]) % 2 + 3;
#pragma omp parallel
  {
    const int me = omp_get_thread_num();
    const long step = apart;
#pragma omp for
    EACH spaced[me * step + (me & step)] += a[i];
  }
  SHOW(spaced, MOST_THREADS * BINS);
}

// CHECK-NEXT: 2 0 0 i_for_later:
APART void i_for_later(double *a) {
#pragma omp parallel
  {
    double own = 0;
#pragma omp for
    EACH own += a[i];
#pragma omp for
    EACH a[i] = long(own + i) % 17;
  }
}

// CHECK-NEXT: 0 0 1 j_in_order:
// CHECK-NEXT: because each thread has values of its own, and its iterations may depend on each other through 'a'
// CHECK-NEXT: 0 0 1 j_in_order:
// CHECK-NEXT: because an iteration may use the 'running' that the same thread left
// CHECK-NEXT: 0 0 1 j_in_order:
// CHECK-NEXT: because its threads have values of their own, and it is collapsed or its schedule
APART void j_in_order(double *a) {
#pragma omp parallel for num_threads(2)
  EACH if (i > omp_get_thread_num() * N / 2) a[i] += long(a[i - 1]) % 7;
  double running[MOST_THREADS] = {};
#pragma omp parallel for
  EACH a[i] = running[omp_get_thread_num()] += a[i];
#pragma omp parallel for schedule(static, 3)
  EACH a[i] += omp_get_thread_num();
}

// The others' private arrays are not known, so the host runs their shares.
// CHECK-NEXT: 0 1 0 k_in_part:
APART void k_in_part(double *a) {
  double sum = 0;
#pragma omp parallel
  {
    double own[BINS];
    for (int k = 0; k < BINS; k++)
      own[k] = k + omp_get_thread_num();
#pragma omp for reduction(+ : sum)
    EACH sum += a[i] += own[i % BINS];
  }
  SHOW_NUMBER(sum);
}

// A thread with no launch still folds in its start, and one on the host keeps it throughout.
// CHECK-NEXT: 1 0 0 l_starts:
// CHECK-NEXT: 0 1 0 l_starts:
// CHECK-NEXT: 0 0 1 l_starts:
APART void l_starts(double *a) {
  long bits = 0;
  double results[MOST_THREADS] = {};
#pragma omp parallel
  {
    long own = 256 << omp_get_thread_num();
#pragma omp for schedule(dynamic)
    EACH own |= long(a[i]) & 63;
#pragma omp atomic
    bits |= own;
  }
  SHOW_NUMBER(bits);
#pragma omp parallel
  {
    double own = 1000;
#pragma omp for
    EACH {
      own += a[i];
      if (i == 70)
        fprintf(stderr, "%.0s", ""), a[i] = own;
    }
    results[omp_get_thread_num()] = own;
  }
  SHOW(results, MOST_THREADS);
#pragma omp parallel
  {
    double most = 0;
#pragma omp for
    EACH {
      const double ratio = (a[i] - 5) / (a[i] - 5) * (N - i);
      most = most > ratio ? most : ratio;
    }
    results[omp_get_thread_num()] = most == most ? most : -1;
  }
  SHOW(results, MOST_THREADS);
}

// CHECK: 0 0 1 m_balanced:
APART void m_balanced(double *a) {
#pragma omp parallel for schedule(simd : static, 4)
  EACH a[i] += 1 + omp_get_thread_num();
}

int main(int argc, char **) {
  double *a = numbers(N, 1);
  for (auto run : {a_allocated, b_vector, c_in_iteration, d_by_number, e_threadprivate, f_read_later, g_stale}) {
    run(a, 9 + argc);
    SHOW(a, N);
  }
  a_allocated(a, 2000);
  for (auto run : {h_slots, i_for_later, j_in_order, k_in_part, l_starts, m_balanced}) {
    run(a);
    SHOW(a, N);
  }
}
