// A function with a library's name may be the program's own, and then touches what it likes.
// RUN: %build clang -O2 -std=c11 -fPIC -fno-builtin -DOWN -c %s -o %t.o
// RUN: %build %cc -O2 -std=c11 -fno-builtin %s %t.o -Wl,--wrap=puts -o %t
// RUN: %run %t
// RUN: %build %cc -O2 -std=c11 -fno-builtin -fno-pic -no-pie %s %t.o -Wl,--wrap=puts -o %t.fixed
// RUN: %run %t.fixed
// RUN: %build clang -shared %t.o -o %t.so -Wl,-soname,%basename_t.tmp.so
// RUN: %build %cc -O2 -std=c11 -fno-builtin %s %t.so -Wl,--wrap=puts,-rpath,'$ORIGIN' -o %t.shared
// RUN: %run %t.shared
//
// The library's own functions leave the data on the device, also through an executable's stubs.
// RUN: %build %cc -O2 -DPLAIN -fno-pic -no-pie %s -lm -o %t.plain
// RUN: %run %moves 4100 4100 %t.plain
enum { COUNT = 1000 };
extern int table[COUNT];

#ifndef PLAIN
void random(int *values, int count);
long lrand48(void);
double exp10(double);
int valloc(int *values);
#endif

#ifdef OWN
int table[COUNT];

void random(int *values, int count) {
  while (count--)
    values[count]++;
}

long lrand48(void) { return table[0]++; }
double exp10(double index) { return table[(int)index]; }
int valloc(int *values) { return values[1]; }
int __wrap_puts(const char *text) { return table[2]; }
#else
#define N COUNT
#include "Inputs/kernels.h"

#ifdef PLAIN
#include <math.h>
int table[COUNT];

int main(int argc, char **argv) {
  for (int step = 0; step < 5; step++) {
    add(table, 1);
    char *text = malloc(10);
    printf("%p %ld %f\n", text, lrand48(), cosh(step * argc));
    free(text);
  }
  EXPECT(total(table), 5 * N);
}
#else
int main(void) {
  for (int round = 1; round < 4; round++) {
    random(table, N);
    EXPECT(total(table), round * N);
  }
  add(table, 1);
  EXPECT(lrand48(), 4);
  EXPECT(total(table), 4 * N + 1);
  add(table, 1);
  EXPECT(valloc(table), 5);
  add(table, 1);
  EXPECT(puts(""), 6);
  add(table, 1);
  double sum = 0;
  for (int i = 1; i < N; i++)
    sum += exp10(i), table[i] = 0;
  EXPECT(sum, 7 * (N - 1));
}
#endif
#endif
