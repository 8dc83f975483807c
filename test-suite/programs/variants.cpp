// Each loop gives the host's bits, in the variant that is made for it and in the one that a failed check leaves.
// REQUIRES: gpu
// RUN: %build %cxx -O2 -std=c++20 -ffp-contract=off --berth-variants=all -Rpass=berth %s -o %t 2> %t.remarks
// RUN: %build FileCheck %s --check-prefix=MADE < %t.remarks
// RUN: %run export BERTH_SIM_MULTIPROCESSORS=2
// RUN: %run %report %t 2>&1 | FileCheck %s
#include "Inputs/check.h"
#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>
#include <vector>

#define DIRECTIVE(...) _Pragma(#__VA_ARGS__)
// Runs the loop on the device and then on the host, each into an `out` of its own.
#define COMPARE(T, count, directive, ...)                                                          \
  do {                                                                                             \
    std::vector<T> found(count), wanted(count);                                                    \
    T *out = found.data();                                                                         \
    DIRECTIVE(omp target directive map(out[ : count])) __VA_ARGS__                                 \
    out = wanted.data();                                                                           \
    __VA_ARGS__                                                                                    \
    EXPECT(memcmp(found.data(), wanted.data(), (count) * sizeof(T)), 0);                           \
  } while (0)
#define COMBINED teams distribute parallel for

enum { SIZE = AT_SIZE(70001, 1301), INPUT = 64 * SIZE };

// The order of a sum of these shows in its last bits.
static float *input() {
  static std::vector<float> all(INPUT);
  unsigned state = 1;
  for (float &number : all)
    state = state * 1664525 + 1013904223, number = std::ldexp(state >> 8, (int)(state % 23) - 30) - 3;
  float *start = all.data();
#pragma omp target enter data map(to : start[ : INPUT])
  return start;
}

// MADE-DAG: sparse_rows:{{.*}} and adds up in the source's order
// CHECK-DAG: sparse_rows:{{.*[[:space:]]+}}1 coalesced, 1 spread
static void sparse_rows(int n, const float *in) {
  COMPARE(float, n, COMBINED, for (int i = 0; i < n; i++) {
    float sum = in[i];
    for (int j = 32 * i; j < 32 * i + (int)std::fabs(in[i]) % 37; j++)
      sum += in[j];
    out[i] = sum;
  });
}

// MADE-DAG: neighbours:{{.*}} and adds up in the source's order
static void neighbours(int n, const float *in) {
  COMPARE(float, n, COMBINED, for (int i = 0; i < n; i++) {
    float sum = -0.0f;
    for (int j = 32 * i; j < 32 * i + i % 41; j++)
      if (in[j] > 0)
        sum -= in[j + 7] / 3;
    out[i] = sum;
  });
}

// MADE-DAG: all_pairs:{{.*}} is staged in shared memory
// CHECK-DAG: all_pairs:{{.*[[:space:]]+}}2 coalesced, 2 staged
static void all_pairs(int n, int bodies, const float *in) {
  long total = 0, on_host = 0;
  const auto score = [](const float *in, int bodies, float own) {
    int count = 0;
    for (int j = 0; j < bodies; j++)
      count += in[3 * j] - in[3 * j + 2] < own;
    return count * count;
  };
#pragma omp target teams distribute parallel for reduction(+ : total)
  for (int i = 0; i < n; i++)
    total += score(in, bodies, in[i]);
  for (int i = 0; i < n; i++)
    on_host += score(in, bodies, in[i]);
  EXPECT(total, on_host);
}

// MADE-DAG: pairs:{{.*}} is one wide access with its neighbours
static void pairs(int n, const float *in) {
  COMPARE(float, n, COMBINED, for (int i = 0; i < n; i++) out[i] = in[2 * i] - in[2 * i + 1];);
}

// MADE-DAG: quotients<int>:{{.*}} turns this division into a multiplication
// MADE-DAG: quotients<unsigned long>:{{.*}} turns this division into a multiplication
template <class T> static void quotients() {
  using Limits = std::numeric_limits<T>;
  const int n = 96;
  for (T by : {T(0), T(1), T(2), T(7), T(-3), T(1 << 20), T(Limits::max() / 2 + 2), Limits::max(), Limits::min()})
    COMPARE(T, n, COMBINED, for (int i = 0; i < n; i++) {
      const T number = i < 32 ? Limits::min() + i : i < 64 ? T(48 - i) : Limits::max() - (i - 64);
      out[i] = by == 0 ? 0 : i % 2 ? number % by : number / by;
    });
}

// MADE-DAG: wide_bounds:{{.*}} indices are computed in 32 bits where 'n' fits them
static void wide_bounds(long n, long rows, const float *in) {
  COMPARE(float, SIZE, COMBINED collapse(2), for (long i = 0; i < rows; i++) for (long j = 0; j < n; j++)
      out[i * n + j] = in[j * rows + i];);
}

// MADE-DAG: tiles:{{.*}} a group of threads shares this loop
// CHECK-DAG: tiles:{{.*[[:space:]]+}}1 coalesced, 1 spread
static void tiles(int n, const float *in) {
  COMPARE(float, 300 * n, teams distribute, for (int i = 0; i < n; i++) {
    float tile[300], most = 0;
    DIRECTIVE(omp parallel for reduction(max : most))
    for (int j = 0; j < 300; j++)
      tile[j] = in[i + j], most = std::fmax(most, in[i + j]);
    tile[i % 300] = most;
    DIRECTIVE(omp parallel for)
    for (int j = 0; j < 300; j++)
      out[300 * i + j] = tile[299 - j] + tile[j];
  });
}

static float commonest(const float *in) {
  int counts[16];
  memset(counts, 0, sizeof counts);
  for (int k = 0; k < 9; k++)
    counts[(unsigned)std::fabs(in[k]) % 16]++;
  return *std::max_element(counts, counts + 16);
}

static void callees_array(int n, const float *in) {
  COMPARE(float, 70 * n, teams distribute, for (int i = 0; i < n; i++) {
    DIRECTIVE(omp parallel for)
    for (int j = 0; j < 70; j++)
      out[70 * i + j] = commonest(in + i + j);
  });
}

// The second loop's length is the whole count, not a lane's part of it.
static void counted_first(int n, const float *in) {
  COMPARE(float, 70 * n, teams distribute, for (int i = 0; i < n; i++) {
    int count = 0;
    DIRECTIVE(omp parallel for reduction(+ : count))
    for (int j = 0; j < 70; j++)
      count += in[i + j] > 0;
    DIRECTIVE(omp parallel for)
    for (int j = 0; j < count; j++)
      out[70 * i + j] = in[j];
  });
}

// CHECK-DAG: one_team:{{.*[[:space:]]+}}2 coalesced
static void one_team(int n, const float *in) {
  long sum = 5, counts[3] = {1, 2, 3}, on_host = 5;
  char most = 0;
#pragma omp target parallel for reduction(+ : sum, counts) reduction(max : most)
  for (int i = 0; i < n; i++)
    sum += in[i] > 0, counts[i % 3]++, most = most > i % 100 ? most : i % 100;
  for (int i = 0; i < n; i++)
    on_host += in[i] > 0;
  EXPECT(sum, on_host);
  EXPECT(counts[0] + counts[1] + counts[2], 6 + n);
  EXPECT(most, n < 100 ? n - 1 : 99);
}

// Each thread adds to the reduction, so their number shows.
static void counts_threads(int n) {
  long sum = 0;
#pragma omp target parallel num_threads(64) reduction(+ : sum)
  {
    for (int j = 0; j < n / 1000; j++)
      sum += 1000000;
#pragma omp for nowait schedule(static)
    for (int i = 0; i < n; i++)
      sum++;
  }
  EXPECT(sum, 64000000L * (n / 1000) + n);
}

// MADE-DAG: is one constant table for all threads
static void local_table(int n) {
  COMPARE(int, n, COMBINED, for (int i = 0; i < n; i++) {
    int days[5];
    days[0] = 31, days[1] = 28, days[2] = 31, days[3] = 30, days[4] = -1;
    out[i] = days[i % 5];
  });
}

int main() {
  const float *in = input();
  sparse_rows(SIZE, in), neighbours(SIZE, in), local_table(SIZE), counts_threads(SIZE);
  all_pairs(SIZE, 300, in), all_pairs(61, 64, in);
  pairs(SIZE, in), pairs(SIZE, in + 1);
  quotients<int>(), quotients<unsigned>(), quotients<long>(), quotients<unsigned long>();
  wide_bounds(37, 35, in), wide_bounds(-(1L << 40) + 5, 3, in), wide_bounds((1L << 32) + 5, 0, in);
  tiles(SIZE / 20, in), callees_array(SIZE / 20, in), counted_first(SIZE / 20, in);
  one_team(SIZE, in), one_team(7, in);
}
