// A virtual call on a mapped object runs the device's function, or stops the program at its line.
// RUN: %build %cxx -O2 -Wno-openmp-mapping %s -o %t
// RUN: %run %t
// RUN: %run not %t unknown 2>&1 | FileCheck %s
#include "Inputs/check.h"
#include <cmath>
#include <iostream>
#include <new>

struct Shape {
  int size = 10;
  virtual int where() const { return size + omp_is_initial_device(); }
};
struct Named {
  virtual int letters() const { return 0; }
};
struct Square : Shape, Named {
  int where() const override { return 4 * size + omp_is_initial_device(); }
  int letters() const override { return 600 + omp_is_initial_device(); }
};
struct NeverMapped : Shape {
  long more = 0;
  int where() const override { return more; }
};
// These add no bytes, so a map of their base holds all of one.
struct Doubled : Shape {
  int where() const override { return fmax(2 * size, 0) + omp_is_initial_device(); }
};
struct OfTheHost : Shape {
  int where() const override { return std::cout.good(); }
};

static int ask_mapped(const Shape *shape) {
  int answer = 0;
#pragma omp target map(answer) map(to : shape[ : 1])
  answer = shape->where();
  return answer;
}

// CHECK: berth: error: {{.*}}virtual-calls.cpp:[[#@LINE+1]]: the host made this object, and the device has no virtual table
__attribute__((noinline)) static int ask(const Shape *shape) { return shape->where(); }
__attribute__((noinline)) static int count(const Named *named) { return named->letters(); }

int main(int arguments, char **) {
  int answer = 0;
#pragma omp target map(answer)
  {
    Square own;
    answer = ask(&own) + count(&own);
  }
  EXPECT(answer, 640);
#if __clang_major__ > 19
  Square square;
#pragma omp target map(answer, square)
  answer = ask(&square) + count(&square);
  EXPECT(answer + ask(&square), 681);
  const Shape plain;
  const Doubled doubled;
  EXPECT(ask_mapped(&plain) + ask_mapped(&doubled) + OfTheHost().where(), 31);
#endif
  if (arguments > 1) {
    NeverMapped other;
    Shape *shape = &other;
#pragma omp target map(answer, shape[ : 1])
    answer = ask(shape);
  }
}
