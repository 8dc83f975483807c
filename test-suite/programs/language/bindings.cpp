// A construct may use structured bindings, and lie in a generic lambda.
// RUN: %build %cxx -O2 -std=c++20 -Wall -Werror -Wno-openmp-mapping %s -o %t
// RUN: %run %t
#include "../Inputs/check.h"
#include <utility>

struct Range {
  int count, scale;

  int sum() const {
    const auto &[n, factor] = *this;
    int total = 0;
#pragma omp target teams distribute parallel for reduction(+ : total)
    for (int i = 0; i < n; i++)
      total += factor;
    return total;
  }
};

static void bindings() {
  auto [count, total] = std::pair(10, 0);
#pragma omp target map(total)
#pragma omp teams distribute parallel for reduction(+ : total)
  for (int i = 0; i < count; i++)
    total += i;
  EXPECT(total, 45);

  const Range ranges[] = {{2, 3}, {4, 5}};
  for (auto [n, scale] : ranges) {
#pragma omp target map(total)
    {
      auto [low, high] = Range{n, n * scale};
#pragma omp parallel for reduction(+ : total)
      for (int i = low; i < high; i++)
        total++;
    }
  }
  EXPECT(total, 65);
#pragma omp target map(total)
  for (int n = 0; n < 2; n++)
    total += ranges[n].scale;
  EXPECT(total, 73);
}

static void other_names_alike() {
  const auto [n, k] = Range{1, 2};
  const auto sum_below = [](int last) {
    int sum = 0;
#pragma omp parallel for reduction(+ : sum)
    for (int k = 0; k < last; k++)
      sum += k;
    return sum;
  };
  int total = sum_below(5);
  {
    constexpr int n = 3;
#pragma omp target map(total)
    {
      const int three[n] = {1, 2, 3};
      total += three[2] * k;
    }
  }
  if (const auto [low, high] = Range{n, 4}; low > 1)
    total = 0;
  else {
#pragma omp target map(total)
    total += high;
  }
  const struct {
    int low : 4, high : 4;
  } bits{1, 2};
  auto [first, second] = bits;
#pragma omp critical
  total += first + second;
  EXPECT(total, 23);
}

static void generic_lambdas() {
  const auto times_four = [](auto value) {
    decltype(value) sum = 0;
#pragma omp target teams distribute parallel for reduction(+ : sum)
    for (int i = 0; i < 4; i++)
      sum += value;
    return sum;
  };
  EXPECT(times_four(2), 8);
#if __clang_major__ > 19
  EXPECT(times_four(2.25), 9);
  EXPECT(times_four(1L << 40), 1L << 42);
#endif
}

int main() {
  bindings();
  other_names_alike();
  EXPECT((Range{6, 7}.sum()), 42);
  generic_lambdas();
}
