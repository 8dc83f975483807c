// The items of a clause with an iterator go with the construct's other items, and with its defaults.
// RUN: %build %cxx -O2 -fopenmp-version=52 -Wall -Wextra -Wshadow -Wpedantic -Werror %s -o %t
// RUN: %run %t
#include "Inputs/check.h"

template <int First, int Second> struct Sum {
  static constexpr int value = First + Second;
};
static int hidden = 2;
#pragma omp declare target(hidden)

static void beside_other_items(int count) {
  int a[8] = {}, *p = a, total = 0;
#pragma omp target map(iterator(i = 0 : count), tofrom : p[2 * i]) map(p[7])
  p[0] = p[2] = 1, p[7] = 5;
  EXPECT(a[0] + a[2] + a[7], 7);
#pragma omp target map(iterator(i = 0 : count), tofrom : a[i], total)
  total = a[0] + 10, a[1] = 3;
  EXPECT(total + a[1], 14);
  // With no values the clause has no items, so the scalar is firstprivate.
#pragma omp target map(iterator(i = count : count), tofrom : total)
  total++;
  EXPECT(total, 11);
#pragma omp target enter data map(iterator(i = count : 0), to : total)
  EXPECT(omp_target_is_present(&total, 0), 0);
}

static void with_defaults(int count) {
  int a[4] = {};
#pragma omp target defaultmap(none) map(iterator(i = 0 : count), tofrom : a[i])
  a[1] = 4;
#pragma omp target defaultmap(firstprivate) map(iterator(i = 0 : count), tofrom : a[i])
  a[0] = a[1] + 1;
  EXPECT(10 * a[0] + a[1], 54);
}

struct Rows {
  int count, *rows[3];
};

static void members(int count) {
  int data[3] = {1, 2, 3};
  Rows all = {count, {data, data + 1, data + 2}};
#pragma omp target map(all) map(iterator(i = 0 : count), tofrom : all.rows[i][ : 1])
  for (int i = 0; i < all.count; i++)
    all.rows[i][0] *= 10;
  EXPECT(data[0] + data[1] + data[2], 33);
  EXPECT(all.rows[1] == data + 1, 1);
}

static void spellings(int rows, int columns) {
  int a[12] = {}, *p = a;
#pragma omp target data map(to : a)
  {
#pragma omp target
    for (int &element : a)
      element = 1;
#pragma omp target update from(iterator(i = 0 : Sum<1, 1>::value) : a[i])
#pragma omp target update from(a[hidden])
#pragma omp target update from((([rows][columns])p)[1 : 2][3])
  }
  int mask = 0;
  for (int i = 0; i < 12; i++)
    mask |= a[i] << i;
  EXPECT(mask, 7 | 1 << 7 | 1 << 11);
}

int main(int one, char **) {
  beside_other_items(2 * one), with_defaults(2 * one), members(2 * one);
  spellings(3 * one, 4 * one);
}
