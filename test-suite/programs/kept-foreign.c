// A call of foreign code flushes the memory that such code has ever been led to, and nothing else.
// DEFINE: %{library} = gcc -O2 -fPIC %S/Inputs/foreign-library.c
// DEFINE: %{so} = -shared -Wl,-soname,%basename_t.tmp$kind.so -o %t$kind.so
// DEFINE: %{rpath} = '-Wl,-rpath,$ORIGIN'
// RUN: %build %{library} -c -o %t.library.o && kind= && %{library} %{so}
// RUN: %build %cc -O2 -c %s -o %t.o
// RUN: %build %cc %t.o %t.library.o -o %t.object -s && %cc %t.o %t.so %{rpath} -o %t.shared -s
// RUN: %run for program in %t.object %t.shared; do \
// RUN:   for case in scalars other kept in_view kept_view new_view put_view packed; do \
// RUN:     %moves %if sim %{18000 3000%} %else %{410000 10000%} $program $case || exit; done; \
// RUN:   for case in large own_view callback thread past_end same_slot signal; do \
// RUN:     $program $case || exit; done; done

// Foreign code that shares a symbol with the program is not isolated.
// RUN: %build for kind in NAMES_VARIABLE NAMES_FUNCTION HAS_VARIABLE; do \
// RUN:   %{library} -D$kind -c -o %t.$kind.library.o && %{library} -D$kind %{so} && \
// RUN:   %cc -O2 -D$kind -DNAMES -c %s -o %t.$kind.o && \
// RUN:   %cc %t.$kind.o %t.$kind.library.o -o %t.$kind.object -s && \
// RUN:   %cc %t.$kind.o %t$kind.so %{rpath} -o %t.$kind.shared -s || exit; done
// RUN: %run for program in %t.{NAMES_VARIABLE,NAMES_FUNCTION,HAS_VARIABLE}.{object,shared}; do \
// RUN:   $program named || exit; done

// RUN: %build %{library} -DNAMES_SECTION -c -o %t.section.o
// RUN: %build %cc -O2 -DNAMES %s %t.section.o -o %t.section -s
// RUN: %run %t.section named

// A library's constructor runs after the runtime's, also beside an executable with fixed addresses.
// RUN: %build %cc -O2 -fPIC -shared -DAT_LOAD %s %t.library.o -Wl,-Bsymbolic,-soname,%basename_t.tmp.early.so -o %t.early.so -s
// RUN: %build echo 'void *calloc(unsigned long, unsigned long); int early(void); void *volatile block;' \
// RUN:   'int main(void) { block = calloc(1, 1); return early(); }' > %t.main.c
// RUN: %build for flags in -fPIE '-fno-pic -no-pie'; do \
// RUN:   %cc -O2 $flags %t.main.c %t.early.so %{rpath} -o %t.early${flags% *} -s || exit; done
// RUN: %run %t.early-fPIE && %t.early-fno-pic
#define N AT_SIZE(100000, 4000)
#include "Inputs/foreign-library.h"
#include "Inputs/kernels.h"
#include <signal.h>
#include <string.h>
#include <sys/time.h>

enum { SMALL = 8, STEPS = 20 };
static int *large, *small;

#ifndef HAS_VARIABLE
int *named;
#endif
#ifdef NAMES
__attribute__((used, section("listed"))) static int **entry = &small;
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

#ifdef AT_LOAD
__attribute__((constructor)) static void load(void) {
  large = zeros();
  keep(small = calloc(SMALL, sizeof *small));
}

int early(void) {
  EACH_STEP(bump_kept(), 2 * steps);
  return 0;
}
#else
static void bump(int *values) {
#pragma omp target map(values[ : 1])
  values[0]++;
}

__attribute__((noinline)) static int twice_at(int *values, int index) { return 2 * at(values, index); }

static void on_alarm(int signal) { tick(); }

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
  CASE("packed") {
    struct Packed packed = {SMALL, small};
    EACH_STEP(first_in_packed(&packed), steps);
  }
  CASE("past_end") {
    static int before[8] = {1};
    static struct View after = {before + 8};
    EACH_STEP((bump(before + 7), before_view(&after)), steps);
  }
  CASE("same_slot") {
    {
      int few[4] = {argc};
      EXPECT(first(few), argc);
    }
    int many[64] = {0};
    EACH_STEP((bump(many + 63), twice_at(many, 63)), 2 * steps);
  }
  CASE("signal") {
    signal(SIGALRM, on_alarm);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 200}, {0, 200}}, 0);
    for (int count = 0; count < 2000000; count++)
      free(given = *(void *volatile *)&(void *){malloc(count % 5000)});
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 0}, {0, 0}}, 0);
    EACH_STEP(first(small), steps);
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
#endif
