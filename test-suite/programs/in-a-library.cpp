// A shared library offloads for a program that was linked without Berth, up to its destructors.
// RUN: %build %cxx -O2 -DLIBRARY -fPIC -shared %s -o %t.so -Wl,-soname,%basename_t.tmp.so
// RUN: %build clang++ %s %t.so -Wl,-rpath,'$ORIGIN' -o %t
// RUN: %run %t | FileCheck %s
// RUN: %build clang++ -DOPENS %s -o %t.opens
// RUN: %run %t.opens %t.so | FileCheck %s
// CHECK: after main: 3
extern "C" int step(int *values);

#ifdef LIBRARY
#include "Inputs/kernels.h"

static struct Resident {
  int steps = 0;
  ~Resident() {
#pragma omp target exit data map(from : steps)
    printf("after main: %d\n", steps);
  }
} resident;

int step(int *values) {
  int *steps = &resident.steps;
#pragma omp target enter data map(to : steps[ : 1]) if (!omp_target_is_present(steps, 0))
#pragma omp target map(steps[ : 1])
  ++*steps;
  add(values, 1);
  return total(values) / N;
}
#else
#include <dlfcn.h>

static int values[100000];

int main(int, char **argv) {
#ifdef OPENS
  auto *step = (int (*)(int *))dlsym(dlopen(argv[1], RTLD_NOW), "step");
#endif
  return step(values) != 1 || step(values) != 2 || step(values) != 3;
}
#endif
