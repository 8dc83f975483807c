// The device link inlines callees from other objects and archives, unless a copy could be told from the original.
// REQUIRES: gpu, llvm22
// RUN: %build rm -rf %t.cache && export XDG_CACHE_HOME=%t.cache
// RUN: %build %cc -O2 -g -c -DPART=1 %s -o %t.1.o && %cc -O3 -c -DPART=2 %s -o %t.2.o
// RUN: %build %cc -O2 -c -DPART=3 -ffp-contract=off %s -o %t.3.o
// RUN: %build rm -f %t.a && ar rc %t.a %t.2.o && %cc -O2 -g -c %s -o %t.o
// RUN: %build %cc %t.o %t.1.o %t.3.o %t.a -o %t
// RUN: %run %report %t 2>&1 | FileCheck %s
//
// A relink compiles nothing, and the program carries no IR.
// RUN: %build ls -i %t.cache/berth/links > %t.cached && %cc %t.o %t.1.o %t.3.o %t.a -o %t.again
// RUN: %build ls -i %t.cache/berth/links | diff %t.cached - && grep -c . %t.cached | grep -x 2
// RUN: %build %if !sim %{ not env LC_ALL=C grep -qP 'BC\xc0\xde' %t %} %else %{ true %}
// RUN: %build truncate -s 100 %t.cache/berth/links/* && %cc %t.o %t.1.o %t.3.o %t.a -o %t.repaired
// RUN: %run %t.repaired
//
// RUN: %build %cc -O2 --berth-disable=cross-file %s %t.1.o %t.3.o %t.a -o %t.apart
// RUN: %run %report %t.apart 2>&1 | grep -E '^ +1 +0 .* through_two_files:'
// CHECK-DAG: {{^}} 1 1 {{.*}} through_two_files:
// CHECK-DAG: {{^}} 1 0 {{.*}} compares_addresses:
// CHECK-DAG: {{^}} 1 0 {{.*}} rounds_otherwise:
#include "Inputs/check.h"

#pragma omp begin declare target
int scaled(int number), squared(int number), count(void), is_own_table(const int *table);
int hook(void), calls_hook(void), has_default_name(void);
const int *own_table(void);
float product_less(float a, float b, float c);

#if PART == 1
static int factor = 2;
int scaled(int number) { return factor * squared(number); }
int is_own_table(const int *other) { return other == own_table(); }

const int *own_table(void) {
  static const int table[] = {10, 20};
  return table;
}

static const char *const default_name = "default";
const char *name;
int has_default_name(void) { return name == default_name; }

__attribute__((weak)) int hook(void) { return 1; }
int calls_hook(void) { return hook(); }

int count(void) {
  static int calls;
  return ++calls;
}
#elif PART == 2
int squared(int number) { return number * number; }
#elif !defined(PART)
int hook(void) { return 2; }
#elif PART == 3
float product_less(float a, float b, float c) { return a * b - c; }
#endif
#pragma omp end declare target

void prepare(const int **table);

#if PART == 1
void prepare(const int **table) {
  factor = 3;
#pragma omp target update to(factor)
#pragma omp target map(from : table[ : 1])
  *table = own_table(), count(), name = default_name;
}
#elif !defined(PART)
enum { N = 2000 };
static int in[N], out[N];

#define EACH _Pragma("omp target teams distribute parallel for") for (int i = 0; i < N; i++)

static void through_two_files(void) { EACH out[i] = scaled(in[i]); }
static void compares_addresses(size_t table) { EACH out[i] = is_own_table((const int *)table) + in[i]; }
static void rounds_otherwise(float a) { EACH out[i] = product_less(a, a, 1 << 24) + in[i]; }

int main(void) {
  const int *table;
  int calls;
  in[7] = 5;
  prepare(&table);
  through_two_files();
  EXPECT(out[7], 75);
  compares_addresses((size_t)table);
  EXPECT(out[7], 6);
  rounds_otherwise(4097);
  EXPECT(out[7], 8192 + 5);
#pragma omp target map(from : calls)
  calls = 100 * has_default_name() + 10 * calls_hook() + count();
  EXPECT(calls, 122);
}
#endif
