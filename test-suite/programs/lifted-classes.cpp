// Lifted loops over vectors, members, lambdas and templates, and beside target constructs.
//
// Clang 19's <complex> for a GPU does not compile as C++20.
// UNSUPPORTED: llvm19 && gpu
// RUN: %build %cxx --berth-auto -std=c++20 -O2 %s -o %t
// RUN: %build %cxx --berth-auto -std=c++20 -O0 -g %s -o %t.debug
// RUN: %run %lifted %t | FileCheck %s --implicit-check-not=because
// RUN: %run %lifted %t.debug | FileCheck %s --implicit-check-not=because
// CHECK: device both host region

#include "Inputs/show.h"
#include <algorithm>
#include <array>
#include <cmath>
#include <complex>
#include <memory>
#include <span>
#include <vector>

template <class T> class Grid {
  std::vector<std::vector<T>> rows;

public:
  explicit Grid(int n) : rows(n) {
    for (int i = 0; i < n; i++)
      for (int j = 0; j < i % 13 * 3; j++)
        rows[i].push_back(T(i + j));
  }

  template <class Change> void each(Change change) {
#pragma omp parallel for
    for (size_t i = 0; i < rows.size(); i++)
      for (T &cell : rows[i])
        cell = change(cell, rows[i].size());
  }

  T total() const {
    T sum = 0;
#pragma omp parallel for reduction(+ : sum)
    for (const auto &row : rows)
      for (size_t j = 0; j < row.size(); j++)
        sum += row[j] * T(j);
    return sum;
  }

  void grow(int i) { rows[i].resize(rows[i].size() + 50, T(1)); }
  void swap(int i, int j) { std::swap(rows[i], rows[j]); }
};

template <class T> void grid() {
  Grid<T> grid(200);
  std::vector<T> offsets{1, 2, 3};
  for (int step = 0; step < 4; step++) {
    grid.each([&](T cell, size_t size) { return std::min(cell, T(90)) + offsets[size % 3] + step; });
    grid.grow(step * 13);
    grid.swap(step, 100 + step);
    SHOW_NUMBER(grid.total());
  }
}

struct Particle {
  std::array<float, 3> at;
  float mass;
  float weight() const { return mass * std::abs(at[0] - at[2]); }
};

static void others(int n) {
  std::vector<Particle> particles(n, {{1, 2, 5}, 2});
  auto weights = std::make_unique<double[]>(n);
  std::span<double> view(weights.get(), n);
#pragma omp parallel for firstprivate(view)
  for (auto one = particles.begin(); one < particles.end(); ++one) {
    one->at[(one - particles.begin()) % 3] += 2;
    view[one - particles.begin()] = std::max(one->weight(), 3.0f);
  }
  std::vector<std::vector<std::vector<int>>> cube(5, {6, std::vector<int>(7, 1)});
#pragma omp parallel for collapse(3)
  for (int i = 0; i < 5; i++)
    for (int j = 0; j < 6; j++)
      for (int k = 0; k < 7; k++)
        cube[i][j][k] += i * j + k * int(weights[k]);
  SHOW(weights, n);
  SHOW(cube[4][3], 7);
}

template <class T> void complex_products() {
  const T parts[] = {0, -2, INFINITY, NAN, std::numeric_limits<T>::max()};
  std::vector<int> kinds(625);
#pragma omp parallel for
  for (int i = 0; i < 625; i++) {
    std::complex<T> z(parts[i % 5], parts[i / 5 % 5]);
    z *= std::complex<T>(parts[i / 25 % 5], parts[i / 125]);
    auto kind = [](T x) { return std::isnan(x) ? 0 : std::isinf(x) ? 1 + (x < 0) : 3; };
    kinds[i] = kind(z.real()) + 4 * kind(z.imag()) + 16 * (std::abs(std::complex<double>(z)) > 3);
  }
  SHOW(kinds, 625);
}

// A lifted loop works on the host's data, of which a mapping has a copy of its own.
static void beside_targets(double *a, int n) {
#pragma omp target enter data map(to : a[ : n])
#pragma omp parallel for
  for (int i = 0; i < n; i++)
    a[i] = 1000 + i;
#pragma omp target teams distribute parallel for
  for (int i = 0; i < n; i++)
    a[i] += 1;
#pragma omp target exit data map(from : a[ : n / 2])
#pragma omp parallel for
  for (int i = 0; i < n; i++)
    a[i] *= 2;
#pragma omp target teams distribute parallel for map(tofrom : a[ : n])
  for (int i = 0; i < n; i++)
    a[i] += 3;
  SHOW(a, n);
}

int main() {
  grid<double>();
  grid<long>();
  others(300);
  complex_products<double>();
  complex_products<float>();
  beside_targets(numbers(1000, 1), 1000);
}
