// What only shows when the program runs leaves a lifted loop to the host, and the report says why.
//
// RUN: %build %cc --berth-auto -O2 %s -o %t
// RUN: %run %lifted %t | FileCheck %s
// RUN: %run %lifted BERTH_AUTO=never %t | FileCheck %s --check-prefix=NEVER
// RUN: %run %lifted OMP_TARGET_OFFLOAD=disabled %t | FileCheck %s --check-prefix=ABSENT
// RUN: %run %if cpu %{ %lifted BERTH_CPU_MEMORY=4M %t | FileCheck %s --check-prefix=SMALL %} %else %{ true %}
// RUN: %run not env BERTH_AUTO=sometimes %t 2>&1 | FileCheck %s --check-prefix=WORD
// RUN: %run not env BERTH_START_SECONDS=-1 %t 2>&1 | FileCheck %s --check-prefix=SECONDS
// NEVER: launches 0
// NEVER: because BERTH_AUTO=never
// ABSENT: because there is no device: OMP_TARGET_OFFLOAD=disabled
// WORD: berth: error: BERTH_AUTO=sometimes: expected always or never
// SECONDS: berth: error: BERTH_START_SECONDS=-1: expected seconds

#include "Inputs/show.h"
#include <pthread.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define APART __attribute__((noinline)) static

// CHECK-LABEL: host region
// CHECK-NEXT: 0 0 1 a_unknown:
// CHECK-NEXT: because 'a' points to memory of unknown extent
APART void a_unknown(double *a) {
#pragma omp parallel for
  for (int i = 0; i < 100; i++)
    a[i] += i;
}

// CHECK-NEXT: 0 0 1 b_unknown_row:
// CHECK-NEXT: because 'rows[]' points to memory of unknown extent
APART void b_unknown_row(double **rows) {
#pragma omp parallel for
  for (int i = 0; i < 2; i++)
    rows[i][3] += 1;
}

// CHECK-NEXT: 1 0 1 c_overlap:
// CHECK-NEXT: because writing 'a' may change a variable that the loop reads
APART void c_overlap(double *a, const double *factor, int n) {
#pragma omp parallel for
  for (int i = 0; i < n; i++)
    if (i != 50)
      a[i] += *factor;
}

// CHECK-NEXT: 0 0 1 d_pointers:
// CHECK-NEXT: because writing 'rows' may change a pointer that the loop follows
APART void d_pointers(double **rows, double **others, int n) {
#pragma omp parallel for
  for (int i = 0; i < 2; i++) {
    memcpy(rows + i, others + i, n * sizeof *rows);
    rows[i][5] += 1;
  }
}

// CHECK-NEXT: 0 0 1 e_constant:
// CHECK-NEXT: because 'a' may be written, and points to a constant
APART void e_constant(double *a, int limit) {
#pragma omp parallel for
  for (int i = 0; i < 4; i++)
    if (a[i] > limit)
      a[i] = limit;
}

// CHECK-NEXT: 1 0 1 f_barrier:
// CHECK-NEXT: because each thread uses 'total' after its last iteration, and that overlaps another array
APART void f_barrier(const double *a, double *total) {
#pragma omp parallel
  {
    double own = 0;
#pragma omp for
    for (int i = 0; i < 100; i++)
      own += a[i];
#pragma omp atomic
    *total += own;
  }
}

// CHECK-NEXT: 0 0 2 g_within:
// CHECK-NEXT: because it runs within another parallel region
APART void g_within(double *a) {
#pragma omp parallel for
  for (int i = 0; i < 50; i++)
    a[i] += 1;
}

// CHECK-NEXT: 0 0 1 h_outer:
// CHECK-NEXT: because it has a parallel region within it
APART void h_outer(double *a) {
#pragma omp parallel for num_threads(2)
  for (int half = 0; half < 2; half++)
    g_within(a + 50 * half);
}

// CHECK-NEXT: 1 0 1 i_some:
// CHECK-NEXT: because it updates 'a' atomically, as another thread might
APART void i_some(double *a) {
#pragma omp parallel for
  for (int i = 0; i < 50; i++)
#pragma omp atomic
    a[2 * i] += 1;
}

// CHECK-NEXT: 2 0 0 j_all:
// SMALL: 1 0 1 j_all:
// SMALL-NEXT: because its data does not fit the device's memory
APART void j_all(double *a, int n) {
#pragma omp parallel for
  for (int i = 0; i < n; i++)
    a[i] += 1;
}

// CHECK-NEXT: 1 0 1 k_turns:
// CHECK-NEXT: because it has a critical section, which another thread might enter
APART void k_turns(double *a) {
#pragma omp parallel for
  for (int i = 0; i < 9; i++) {
#pragma omp critical
    a[0] += i;
  }
}

// CHECK-NEXT: 0 0 1 l_one_thread:
// CHECK-NEXT: because it has one thread
APART void l_one_thread(double *a, int threads) {
#pragma omp parallel for num_threads(threads)
  for (int i = 1; i < 100; i++)
    a[i] += a[i - 1];
}

double of_thread = 3;
#pragma omp threadprivate(of_thread)

// CHECK-NEXT: 0 0 1 m_thread_local:
// CHECK-NEXT: because it uses a thread-local variable
APART void m_thread_local(double *a) {
#pragma omp parallel for copyin(of_thread)
  for (int i = 0; i < 100; i++)
    a[i] += of_thread;
}

static void *idle(void *nothing) { return nothing; }

int main(int argc, char **argv) {
  static const double fixed[4] = {1, 2, 3, 4};
  double *a = numbers(100, 1), *b = numbers(100, 2), *large = numbers(1 << 20, 3);
  double *mapped = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  double *rows[] = {a, mapped}, *others[] = {b, a};
  a_unknown(mapped);
  b_unknown_row(rows);
  c_overlap(a, b, 100);
  c_overlap(a, a + 50, 100);
  rows[1] = b;
  d_pointers(rows, others, argc);
  e_constant((double *)fixed, 9 * argc);
  f_barrier(a, b);
  f_barrier(a, a + 99);
  h_outer(a);
  i_some(a);
  j_all(large, 1 << 20);
  k_turns(a);
  l_one_thread(b, argc);
  m_thread_local(b);

  fflush(stdout);
  if (fork() == 0) {
    j_all(a, 100);
    SHOW(a, 100);
    exit(0);
  }
  wait(NULL);

  pthread_t thread;
  pthread_create(&thread, NULL, idle, NULL);
  i_some(a);
  j_all(b, 100);
  k_turns(a);
  pthread_join(thread, NULL);
  SHOW(a, 100);
  SHOW(b, 100);
  SHOW(mapped, 100);
  SHOW(large, 1 << 20);
}
