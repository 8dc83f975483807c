// Templates, classes, lambdas, macros and headers, beside host OpenMP.
// RUN: %build %acc++ -O2 -Wall -Werror -fopenmp %s -o %t -s
// RUN: %run %t
// RUN: %build %acc++ -O0 %s -o %t.O0 -s
// RUN: %run %t.O0
#include "Inputs/arrays.h"
#include "Inputs/field.h"
#include <algorithm>
#include <vector>

#define PRAGMA(words) _Pragma(#words)
#define EACH(i, n, ...)                                                                            \
  PRAGMA(acc parallel loop __VA_ARGS__)                                                            \
  for (int i = 0; i < (n); i++)

template <class Body> void each(int n, Body body) { EACH(i, n) body(i); }

template <class T, int Count> T largest(T (&values)[Count]) {
  T most = 0;
#pragma acc kernels
  for (int i = 0; i < Count; i++)
    most = std::max(most, values[i]);
  return most;
}

template <class T> void never_used(T *p) {
#pragma acc update self(p[ : 1])
}

struct Leaves {};

static void leave(int *a) {
#pragma acc data copy(a[ : 1])
  {
#pragma acc serial
    a[0] = 4;
    [] { throw Leaves(); }();
  }
}

static void in_lambda(int *a, int by) {
  [&, count = 1] {
#pragma acc data copy(a[ : count])
    {
      EACH(i, count) a[i] += by;
#pragma acc host_data use_device(a)
      EACH(i, count, deviceptr(a)) a[i] *= by;
    }
  }();
}

int main() {
  Field<int> whole(1000);
  Field<double> real(500);
  whole.fill(2), real.fill(0.5), whole.add(whole);
  EXPECT(whole.sum() + real.sum(), 4250);

  std::vector<int> vector(100, 1);
  int *data = vector.data(), three[] = {1, 7, 3};
  float two[] = {2, 1};
#pragma acc data \
    copy(data[ : vector.size()])
  each(100, [=](int i) { data[i] += i; });
  const auto twice = [&](int by) { EACH(i, 100, copy(data[ : 100])) data[i] *= by; };
  twice(2), twice(1);
  EXPECT(total(data, 100) + largest(three) + largest(two), 10100 + 9);

  try {
    leave(data);
  } catch (Leaves) {
    EXPECT(data[0] + IS_PRESENT(data, 1), 4);
  }

  in_lambda(data, 3);
  EXPECT(data[0], 21);

  int threads = 0;
#pragma omp parallel num_threads(2) reduction(+ : threads)
  {
    int own[10];
    EACH(i, 10) own[i] = 1;
    threads += own[9];
  }
#ifdef _OPENMP
  EXPECT(threads, 2);
#else
  EXPECT(threads, 1);
#endif
}
