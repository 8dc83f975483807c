// A loop is lifted with its callees from other files, at the link, and with those behind pointers.
//
// DEFINE: %{compile} = %cxx --berth-auto -O2 -fPIC -c %s
// RUN: %build %{compile} -DPART=1 -o %t.1.o
// RUN: %build %{compile} -DPART=2 -o %t.2.o
// RUN: %build %{compile} -DPART=0 -Rpass-missed=berth -o %t.0.o 2> %t.remarks
// RUN: %run FileCheck %s --check-prefix=REMARK < %t.remarks
// REMARK: because it calls 'weight', whose code is not in sight ({{.*}}), unless the link finds it
// RUN: %build clang++ -O2 -fPIC -DPART=3 -c %s -o %t.3.o
// RUN: %build %cxx %t.0.o %t.1.o %t.2.o %t.3.o -o %t
// RUN: %run %lifted %t | FileCheck %s --check-prefixes=CHECK,LINKED
// RUN: %build rm -f %t.a
// RUN: %build ar rcs %t.a %t.1.o %t.2.o %t.3.o
// RUN: %build %cxx %t.0.o %t.a -Wl,--gc-sections -o %t.archive
// RUN: %run %lifted %t.archive | FileCheck %s --check-prefixes=CHECK,LINKED
//
// The copy would not be the function that these calls come to.
// RUN: %build %cxx %t.0.o %t.1.o %t.2.o %t.3.o -Wl,--wrap=weight -o %t.wrapped
// RUN: %run %lifted %t.wrapped | FileCheck %s --check-prefixes=CHECK,APART
// RUN: %build clang++ -O2 -DPART=4 -c %s -o %t.4.o
// RUN: %build %cxx %t.0.o %t.4.o %t.1.o %t.2.o %t.3.o -Wl,--allow-multiple-definition -o %t.mocked
// RUN: %run %lifted %t.mocked | FileCheck %s --check-prefixes=CHECK,APART
// RUN: %build %{compile} -DPART=1 -ffp-contract=fast -o %t.fused.o
// RUN: %build %cxx %t.0.o %t.fused.o %t.2.o %t.3.o -o %t.fused
// RUN: %run %lifted %t.fused | FileCheck %s --check-prefixes=CHECK,APART
// RUN: %build %cxx -shared %t.0.o %t.1.o %t.2.o %t.3.o -o %t.so
// RUN: %build %cxx %t.so -o %t.shared
// RUN: %run %lifted %t.shared | FileCheck %s --check-prefixes=CHECK,APART

#include "Inputs/show.h"

#define EACH for (int i = 0; i < N; i++)
enum { N = 100 };

extern "C" {
double weight(int i), deeper(int i), foreign(int i), noisy(int i), replaceable(int i);
void set_scale(double to), update(double *a, int i);
}

#if PART == 1

static double scale = 1;
static const double table[4] = {1, 2, 3, 4};

void set_scale(double to) { scale = to; }
double weight(int i) { return scale * table[i % 4] + deeper(i); }
double noisy(int i) { return i == 5 ? printf("five\n") : i; }
[[gnu::weak]] double replaceable(int i) { return i; }

#elif PART == 2

static double scale = 100;

double deeper(int i) { return scale * i; }
void update(double *a, int i) { a[i] += scale; }
extern "C" void halve_scale() { scale /= 2; }

#elif PART == 3

double foreign(int i) { return 3 * i; }
double replaceable(int i) { return -i; }
extern "C" double __wrap_weight(int i) { return i; }

#elif PART == 4

double weight(int i) { return 7 * i; }

#else

#include <functional>

extern "C" void halve_scale();

#define APART __attribute__((noinline)) static
static double scale = 7;

// CHECK-LABEL: host region
// LINKED-NEXT: 2 0 0 a_elsewhere:
// APART-NEXT: 0 0 2 a_elsewhere:
// APART-NEXT: because it calls 'weight'
APART void a_elsewhere() {
  double sum = 0;
#pragma omp parallel for reduction(+ : sum)
  EACH sum += scale * weight(i);
  SHOW_NUMBER(sum);
}

static void sweep(double *a) {
#pragma omp for
  EACH a[i] *= 2;
#pragma omp for
  EACH update(a, i), a[i] += weight(0);
}

// LINKED-NEXT: 2 0 0 b_orphan:
// APART-NEXT: 1 0 1 b_orphan:
// APART-NEXT: because it calls 'update'
APART void b_orphan(double *a) {
#pragma omp parallel
  sweep(a);
}

// CHECK-NEXT: 0 0 1 c_refused:
// CHECK-NEXT: because it calls 'foreign'
// CHECK-NEXT: 0 0 1 c_refused:
// CHECK-NEXT: because it calls 'noisy'
// CHECK-NEXT: 0 0 1 c_refused:
// CHECK-NEXT: because it calls 'replaceable'
APART void c_refused(double *a) {
#pragma omp parallel for
  EACH a[i] += foreign(i);
#pragma omp parallel for
  EACH a[i] += noisy(i);
#pragma omp parallel for
  EACH a[i] += replaceable(i);
}

static double square(int i) { return i * i; }
static double twice(int i) { return 2 * i; }

// CHECK-NEXT: 2 0 1 d_pointer:
// CHECK-NEXT: because an iteration comes to an error path, or calls a function that is not in sight
APART void d_pointer(double *a, double (*f)(int)) {
#pragma omp parallel for
  EACH a[i] += f(i);
}

// CHECK-NEXT: 1 0 0 e_function:
APART void e_function(double *a, const std::function<float(float)> &f) {
#pragma omp parallel for
  EACH a[i] += f(i);
}

struct Shape {
  virtual long area(long side) const = 0;
};
struct Square : Shape {
  long area(long side) const override { return side * side; }
};
struct Strip : Shape {
  long width = 3;
  long area(long side) const override { return side * width; }
};

// CHECK-NEXT: 2 0 0 f_virtual:
APART void f_virtual(double *a, const Shape &shape) {
#pragma omp parallel for
  EACH a[i] += shape.area(i);
}

int main(int argc, char **) {
  double *a = numbers(N, 1);
  a_elsewhere();
  set_scale(3), halve_scale(), scale += argc;
  a_elsewhere();
  b_orphan(a);
  c_refused(a);
  for (auto f : {square, twice, foreign})
    d_pointer(a, f);
  e_function(a, [argc](float x) { return x + argc; });
  f_virtual(a, Square());
  f_virtual(a, Strip());
  SHOW(a, N);
}

#endif
