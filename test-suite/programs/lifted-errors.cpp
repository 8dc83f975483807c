// An error path does not keep a loop on the host. One that is taken gives the host's message and status, and
// sees the memory as the host would have left it.
//
// RUN: %build %cxx --berth-auto -O2 %s -o %t
// RUN: %build %cxx --berth-auto -O0 -g %s -o %t.debug
// RUN: %run %lifted %t | FileCheck %s
// RUN: %run %lifted %t.debug | FileCheck %s
// RUN: %run %lifted BERTH_AUTO= BERTH_START_SECONDS=1000 %t
// DEFINE: %{each} = for way in 1 2 3 4 5 6 7 12; do %t $way 2>&1; echo "status $?"; done
// RUN: %run env OMP_NUM_THREADS=2 BERTH_AUTO=never sh -c '%{each}' > %t.expected
// RUN: %run env OMP_NUM_THREADS=2 BERTH_AUTO=always sh -c '%{each}' | diff %t.expected -
// RUN: %run FileCheck %s --check-prefix=TAKEN < %t.expected

#include "Inputs/show.h"
#include <cassert>
#include <cstdarg>
#include <iostream>
#include <stdexcept>
#include <vector>

#define APART __attribute__((noinline)) static
#define EACH for (int i = 0; i < N; i++)
enum { N = 200, BAD = 77 };

// CHECK-LABEL: host region
// CHECK-NEXT: 1 0 0 a_exit:
// TAKEN: -8 at 77
// TAKEN-NEXT: status 3
APART void a_exit(double *a) {
#pragma omp parallel for schedule(dynamic, 4)
  EACH {
    a[i] *= 2;
    if (a[i] < 0) {
      printf("%g at %d\n", a[i], i);
      exit(3);
    }
  }
}

// CHECK-NEXT: 1 0 0 b_assert:
// TAKEN-NEXT: Assertion `a[i] >= 0' failed
// TAKEN: status 134
APART void b_assert(double *a) {
  double sum = 0;
#pragma omp parallel for reduction(+ : sum)
  EACH {
    assert(a[i] >= 0);
    sum += a[i];
  }
  SHOW_NUMBER(sum);
}

static void die(const char *format, ...) {
  va_list values;
  va_start(values, format);
  vprintf(format, values);
  va_end(values);
  exit(4);
}

// CHECK-NEXT: 1 0 0 c_own_function:
// TAKEN-NEXT: row 77
// TAKEN-NEXT: status 4
APART void c_own_function(double *a) {
#pragma omp parallel
  {
#pragma omp single
    a[0] += 1;
#pragma omp for
    EACH {
      char name[16];
      if (a[i]++ < 0)
        snprintf(name, sizeof name, "row %d", i), die("%s\n", name);
    }
  }
}

// CHECK-NEXT: 1 0 0 d_throw:
// TAKEN-NEXT: terminate called
// TAKEN: status 134
APART void d_throw(double *a) {
  std::vector<double> table(1000, 2);
#pragma omp parallel for
  EACH a[i] += table.at(size_t(long(a[i])));
}

// CHECK-NEXT: 2 0 0 e_message:
// TAKEN-NEXT: no such kind: -4
// TAKEN-NEXT: no such kind: -2
// TAKEN: status 0
APART void e_message(double *a) {
  for (int round = 0; round < 2; round++) {
#pragma omp parallel for
    EACH {
      switch (int(a[i]) >> 20) {
      case 0:
        a[i] += 1;
        break;
      case 1:
        a[i] = 0;
        break;
      default:
        fprintf(stderr, "no such kind: %g\n", a[i]);
        a[i] += 2;
      }
    }
  }
}

// CHECK-NEXT: 1 0 0 f_stream:
// TAKEN: negative at 77
// TAKEN: status 0
APART void f_stream(double *a) {
#pragma omp parallel for
  EACH {
    if (a[i] < 0)
      std::cerr << "negative at " << i << std::endl;
    a[i] += 3;
  }
}

// CHECK-NEXT: 1 0 0 g_critical:
// TAKEN: status 5
APART void g_critical(double *a) {
  double most = 0;
#pragma omp parallel for
  EACH {
#pragma omp critical
    {
      if (a[i] < 0)
        exit(5);
      most = a[i] > most ? a[i] : most;
    }
  }
  SHOW_NUMBER(most);
}

// CHECK-NEXT: 0 0 1 h_output:
// CHECK-NEXT: because it calls 'printf'
APART void h_output(double *a) {
#pragma omp parallel for
  EACH if (a[i] < 0) printf("%d\n", i);
}

// CHECK-NEXT: 0 0 1 i_always:
// CHECK-NEXT: because it calls 'fprintf'
APART void i_always(double *a) {
#pragma omp parallel for
  EACH fprintf(stderr, "%.0s", a[i] < 0 ? "a" : "b");
}

// CHECK-NEXT: 0 0 1 j_on_own_sum:
// CHECK-NEXT: because an iteration may use the 'sum
APART void j_on_own_sum(double *a) {
  double sum = 0;
#pragma omp parallel for reduction(+ : sum)
  EACH {
    sum += a[i];
    assert(sum < 1e9);
  }
}

// CHECK-NEXT: 0 0 1 k_remembers:
// CHECK-NEXT: because after an error message, it uses what the same thread left
APART void k_remembers(double *a) {
#pragma omp parallel
  {
    bool has_warned[4] = {};
#pragma omp for
    EACH if (a[i] < 0) fprintf(stderr, has_warned[i % 4] ? "" : "negative\n"), has_warned[i % 4] = true;
  }
}

// Its error path needs the order of a chunk.
APART void l_in_order() {
  static long counts[300000];
#pragma omp parallel for schedule(static, 100)
  for (int i = 0; i < 300000; i++)
    if (i % 100 && counts[i] == 0)
      fprintf(stderr, "%.0s", ""), counts[i] = counts[i - 1] + 1;
  SHOW(counts, 300000);
}

// The host never comes to the indices after the one that ends the list.
APART void m_ends_list(double *a, const double *from, const int *places) {
#pragma omp parallel for schedule(static)
  EACH {
    if (places[i] < 0)
      fprintf(stderr, "the list ends\n"), exit(5);
    a[i] = from[places[i]];
  }
}

int main(int argc, char **argv) {
  setvbuf(stdout, nullptr, _IONBF, 0);
  double *a = numbers(N, 1);
  int way = argc > 1 ? atoi(argv[1]) : 0, number = 0;
  for (auto run : {a_exit, b_assert, c_own_function, d_throw, e_message, f_stream, g_critical,
                   h_output, i_always, j_on_own_sum, k_remembers}) {
    if (++number == way)
      a[BAD] = -4;
    if (way == 0 || number == way)
      run(a);
  }
  if (way == 0)
    l_in_order();
  int places[N] = {0, 1, -1, 1 << 30};
  if (way == 12)
    m_ends_list(a, numbers(2, 1), places);
  SHOW(a, N);
}
