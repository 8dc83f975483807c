// `dispatch` calls a function's variant, as its clauses allow.
// RUN: %build %cxx -O2 %s -o %t
// RUN: %run %t
#include "../Inputs/check.h"
#include <omp.h>

static int tenfold(int value) { return 10 * value; }
#pragma omp declare variant(tenfold) match(construct = {dispatch})
static int same(int value) { return value; }

static int doubled(int value) { return 2 * value; }
#pragma omp declare variant(tenfold) match(construct = {dispatch})
#pragma omp declare variant(doubled) match(construct = {parallel, dispatch})
static int by_context(int value) { return value; }

static int device_now() { return omp_get_default_device(); }

template <class Number> static Number called(Number value, bool is_plain, bool is_outside) {
  Number result = 0;
#pragma omp dispatch novariants(is_plain) nocontext(is_outside) nowait
  result = same(value);
  return result;
}

int main() {
  EXPECT(same(1), 1);
  EXPECT(called(2, false, false), 20);
  EXPECT(called(2L, true, false), 2);
  EXPECT(called(2, false, true), 2);

  int result = 0, input = 0;
#pragma omp dispatch
  result = same(same(3));
  EXPECT(result, 30);

  const int usual = device_now(), host = omp_get_initial_device();
#pragma omp dispatch device(host)
  result = device_now();
  EXPECT(result, host);
  EXPECT(device_now(), usual);

#pragma omp parallel num_threads(2)
#pragma omp single
  {
#pragma omp task depend(out : input)
    input = 4;
#pragma omp dispatch depend(in : input)
    result = same(input);
  }
  EXPECT(result, 40);

#pragma omp dispatch
  result = by_context(1);
#pragma omp parallel num_threads(1)
  {
#pragma omp dispatch
    result = by_context(result);
  }
  EXPECT(result, 20);

  int cells[8];
  [&] {
#pragma omp target teams distribute parallel for map(from : cells)
    for (int i = 0; i < 8; i++) {
#pragma omp dispatch
      cells[i] = same(i + input);
    }
  }();
  EXPECT(cells[7], 110);
}
