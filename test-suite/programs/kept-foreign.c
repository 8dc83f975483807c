// A call of foreign code flushes the memory that such code has ever been led to, and nothing else.
// DEFINE: %{library} = gcc -O2 -fPIC %S/Inputs/foreign-library.c
// DEFINE: %{so} = -shared -Wl,-soname,%basename_t.tmp$kind.so -o %t$kind.so
// DEFINE: %{rpath} = '-Wl,-rpath,$ORIGIN'
// RUN: %build %{library} -c -o %t.library.o && kind= && %{library} %{so}
// RUN: %build %cc -O2 -c %s -o %t.o
// RUN: %build %cc %t.o %t.library.o -o %t.object -s && %cc %t.o %t.so %{rpath} -o %t.shared -s
// RUN: %run for program in %t.object %t.shared; do \
// RUN:   for case in scalars other kept in_view kept_view new_view put_view; do \
// RUN:     %moves 410000 10000 $program $case || exit; done; \
// RUN:   for case in large own_view callback thread; do $program $case || exit; done; done

// Foreign code that shares a symbol with the program is not isolated.
// RUN: %build for kind in NAMES_VARIABLE NAMES_FUNCTION HAS_VARIABLE; do \
// RUN:   %{library} -D$kind -c -o %t.$kind.library.o && %{library} -D$kind %{so} && \
// RUN:   %cc -O2 -D$kind -DNAMES -c %s -o %t.$kind.o && \
// RUN:   %cc %t.$kind.o %t.$kind.library.o -o %t.$kind.object -s && \
// RUN:   %cc %t.$kind.o %t$kind.so %{rpath} -o %t.$kind.shared -s || exit; done
// RUN: %run for program in %t.{NAMES_VARIABLE,NAMES_FUNCTION,HAS_VARIABLE}.{object,shared}; do \
// RUN:   $program named || exit; done
#include "Inputs/foreign-library.h"
#include "Inputs/kernels.h"
#include <string.h>

enum { SMALL = 8, STEPS = 20 };
static int *large, *small;

#ifndef HAS_VARIABLE
int *named;
#endif
int *get_named(void) { return small; }

static void step(void) {
  int *values = small;
  add(large, 1);
#pragma omp target map(values[ : SMALL])
  values[0]++;
}

#define EACH_STEP(found, expected)                                                                 \
  for (int steps = 1; steps <= STEPS; steps++) {                                                   \
    step();                                                                                        \
    EXPECT(found, expected);                                                                       \
  }

#define CASE(name) if (!strcmp(argv[1], name))

int main(int argc, char **argv) {
  large = zeros();
  small = calloc(SMALL, sizeof *small);
  struct View view = {0}, *given;
#ifdef NAMES
  named = small;
  EACH_STEP(first_named(), steps);
#else
  CASE("scalars") EACH_STEP(tick(), steps);
  CASE("other") EACH_STEP(first(small), steps);
  CASE("large") EACH_STEP(first(large), steps);
  CASE("callback") EACH_STEP(first_from(get_named), steps);
  CASE("kept") {
    keep(small);
    EACH_STEP(bump_kept(), 2 * steps);
  }
  CASE("in_view") {
    view.values = small;
    EACH_STEP(first_in_view(&view), steps);
  }
  CASE("kept_view") {
    keep_view(&view);
    view.values = small;
    EACH_STEP(first_in_kept_view(), steps);
  }
  CASE("new_view") {
    new_view()->values = small;
    EACH_STEP(first_in_kept_view(), steps);
  }
  CASE("put_view") {
    put_view(&given);
    given->values = small;
    *(struct View *volatile *)&given = 0;
    EACH_STEP(first_in_kept_view(), steps);
  }
  CASE("own_view") {
    own_view()->values = small;
    EACH_STEP(first_in_kept_view(), steps);
  }
  CASE("thread") {
#pragma omp parallel num_threads(2)
#pragma omp masked filter(1)
    keep(small);
    EACH_STEP(bump_kept(), 2 * steps);
  }
#endif
  EXPECT(total(large), (long)STEPS * N);
  free(large);
  return 0;
}
