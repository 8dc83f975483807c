// The first thread's errno tells of its own iterations alone, also to a format that prints it.
//
// RUN: %build %cc --berth-auto -O2 %s -lm -o %t
// RUN: %build %cc --berth-auto -O2 -DFORMAT %s -lm -o %t.format
// RUN: %run env OMP_NUM_THREADS=3 %t | FileCheck %s
// RUN: %run env OMP_NUM_THREADS=3 BERTH_AUTO=always %t | FileCheck %s
// RUN: %run env OMP_NUM_THREADS=3 BERTH_AUTO=always LC_ALL=C %t.format | FileCheck %s --check-prefix=FORMAT
// CHECK: seen 50 0
// FORMAT: -inf Numerical result out of range

#include <errno.h>
#include <math.h>
#include <stdio.h>

enum { N = 9000, ROUNDS = 50 };
double x[N];

__attribute__((noinline)) static void fail_at(int place) {
#pragma omp parallel for schedule(static)
  for (int i = 0; i < N; i++)
    x[i] = log(i == place ? 0 : 1 + i);
}

int main(void) {
#ifdef FORMAT
  fail_at(0);
  printf("%g %m\n", x[0]);
#else
  int own = 0, others = 0;
  for (int round = 0; round < ROUNDS; round++) {
    errno = 0;
    fail_at(N / 3 - 1);
    own += errno == ERANGE;
    errno = 0;
    fail_at(N - 1);
    others += errno == ERANGE;
  }
  printf("seen %d %d\n", own, others);
#endif
}
