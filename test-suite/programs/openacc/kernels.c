// A kernels construct gives what the serial program gives, whether its loops run in parallel or not.
// RUN: %build %acc -O2 %s -lm -o %t -s
// RUN: %build clang -O2 %s -lm -o %t.serial -s
// RUN: %run sh -c '%t.serial > %t.expected; %t | diff - %t.expected'
// RUN: %run %report %t 2>&1 | FileCheck %s
// CHECK: {{^ +}}20 {{.*}} in_time:
#include <math.h>
#include <stdio.h>

enum { N = 2000 };
unsigned all[4 * N];

static void show(const char *name, unsigned more) {
  for (int i = 0; i < 4 * N; i++)
    more = more * 31 + all[i], all[i] = i * i % 97;
  printf("%s %u\n", name, more);
}

static void shift(unsigned *to, const unsigned *from, int n) {
#pragma acc kernels
  for (int i = 0; i < n; i++)
    to[i] = from[i] * 3 + 1;
}

static void strided(unsigned *a, int rows, int columns, int stride) {
#pragma acc kernels
  for (int i = 0; i < rows; i++)
    for (int j = 0; j < columns; j++)
      a[i * stride + j] = a[i * stride + j] * 5 + i;
}

static void wrapping(unsigned *a, unsigned n, unsigned offset) {
#pragma acc kernels
  for (unsigned i = 1; i < n; i++)
    a[i] = a[i + offset] * 3 + 1;
}

static void gather(unsigned *to, const unsigned *from) {
#pragma acc kernels
  for (int i = 0; i < N; i++)
    to[i] = from[from[i] % N] + 1;
}

static unsigned scalars(void) {
  unsigned sum = 1, carried = 0, last, found = 0, temporary;
  double most = 0;
  int i, j;
#pragma acc kernels
  {
    for (i = 0; i < N; i++) {
      temporary = all[i] + 1;
      sum += temporary;
      most = fmax(most, temporary);
      last = temporary;
    }
    all[0] = sum + i;
    for (j = 0; j < N; j++)
      carried = carried * 3 + all[j];
    for (j = 0; j < N; j++)
      if (all[j] == 4)
        found = j;
    for (j = 0; j < N && all[j] != 16; j++)
      all[N + j] = last;
  }
  return sum + carried + last + found + most + i + j;
}

static void in_time(unsigned *a, unsigned *b, int steps) {
#pragma acc kernels
  {
    const int n = N;
    for (int t = 0; t < steps; t++) {
      for (int i = 1; i < n - 1; i++)
        b[i] = a[i - 1] + a[i + 1] + t;
      if (t % 2)
        for (int i = 1; i < n - 1; i++)
          a[i] = b[i];
    }
  }
}

static void until_even(unsigned *a, unsigned *b) {
#pragma acc kernels
  {
    do {
      for (int i = 0; i < N; i++)
        b[i] = a[N - 1 - i] + 1;
      unsigned *old = a;
      a = b, b = old;
    } while (a[0] % 8);
  }
}

static void automatic(unsigned *a) {
#pragma acc kernels loop independent
  for (int i = 0; i < 100; i++) {
    unsigned own[20];
#pragma acc loop vector
    for (int j = 0; j < 20; j++)
      own[j] = a[N + i + j];
    a[i] = own[i % 20];
  }
#pragma acc parallel loop auto
  for (int i = 1; i < N; i++)
    a[i] += a[i - 1];
#pragma acc kernels loop independent
  for (int i = 0; i < N; i++)
    a[N + i * 7 % N] = a[i];
}

#define SHOW(call)                                                                                 \
  _Pragma("acc data copy(all)") call;                                                              \
  show(#call, 0)

int main(void) {
  show("start", 0);
  SHOW(shift(all, all + N, N));
  SHOW(shift(all + 1, all, N));
  SHOW(shift(all, all, N));
  SHOW(strided(all, 40, 50, 50));
  SHOW(strided(all, 40, 50, 49));
  SHOW(strided(all, 40, 50, 0));
  SHOW(wrapping(all, N, N));
  SHOW(wrapping(all, N, -1));
  SHOW(gather(all, all));
  SHOW(in_time(all, all + N, 20));
  SHOW(until_even(all, all + N));
  SHOW(automatic(all));
  show("scalars", scalars());
}
