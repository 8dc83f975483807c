// A loop's iterator may be declared before the loop.
// RUN: %build %cxx -O0 %s -o %t && %run %t
// RUN: %build %cxx -O2 %s -o %t && %run %t
#include "../Inputs/check.h"
#include <numeric>
#include <vector>

template <class Container> static void double_all(Container &values) {
  typename Container::iterator at;
#pragma omp parallel for
  for (at = values.begin(); at < values.end(); ++at)
    *at *= 2;
}

int main() {
  std::vector<int> rows(8, 1), columns(5, 3);
  double_all(rows);
  std::vector<int>::iterator row, column, second = columns.begin() + 1;
  int sum = 0;
#pragma omp parallel for collapse(2) reduction(+ : sum)
  for (row = rows.begin() + 2; row < rows.end(); ++row)
    for (column = std::move(second); column != columns.end(); ++column)
      sum += *row * *column;
  EXPECT(sum, 144);
  EXPECT(std::accumulate(rows.begin(), rows.end(), 0), 16);
}
