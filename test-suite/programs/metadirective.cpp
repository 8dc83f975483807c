// A metadirective takes the variant that OpenMP's rules choose, on the host and on the device.
// RUN: %build %cxx -O2 -fopenmp-version=52 -Wall -Wextra -Werror %s -o %t
// RUN: %run %t
#include "Inputs/check.h"

enum { N = 100 };
static int a[N];

static int take_sum() {
  int sum = 0;
  for (int &element : a)
    sum += element, element = 0;
  return sum;
}

#pragma omp begin declare target
static void add_once(int *to) {
#pragma omp metadirective when(construct = {target} : distribute parallel for) otherwise(simd)
  for (int i = 0; i < N; i++)
    to[i]++;
}
#pragma omp end declare target

namespace {
template <bool Offloads> struct Runner {
  int where(bool wanted, int device) {
    int place = -1;
#pragma omp metadirective when(user = {condition(Offloads && wanted)}, target_device = {kind(nohost), device_num(device)} : target map(place))
    if (place < 0)
      place = !omp_is_initial_device();
    else
      place = 5;
    return place;
  }
};
} // namespace

static void by_device() {
#pragma omp target map(a)
#pragma omp metadirective when(device = {kind(nohost)} : teams distribute parallel for) otherwise(parallel for)
  for (int i = 0; i < N; i++)
    a[i]++;
  EXPECT(take_sum(), N);
#pragma omp metadirective when(device = {kind(host)} : target teams distribute parallel for map(a)) otherwise(parallel for)
  for (int i = 0; i < N; i++)
    a[i] += !omp_is_initial_device();
  EXPECT(take_sum(), N);
  // Only one variant names `threads`.
  for (int offloads = 0; offloads < 2; offloads++) {
    int threads = 1, level = -1;
#pragma omp target map(level) if (offloads)
#pragma omp metadirective when(device = {kind(nohost)} : parallel num_threads(threads)) otherwise(nothing)
    level = omp_get_level();
    EXPECT(level, offloads);
  }
}

static void by_construct() {
#pragma omp target teams num_teams(2) map(a)
  add_once(a);
  add_once(a);
  EXPECT(take_sum(), 2 * N);
#pragma omp parallel num_threads(2)
  {
#pragma omp metadirective when(construct = {parallel} : for) otherwise(parallel for)
    for (int i = 0; i < N; i++)
#pragma omp atomic
      a[i]++;
  }
#pragma omp metadirective when(construct = {parallel} : for) otherwise(parallel for)
  for (int i = 0; i < N; i++)
    a[i] += omp_get_level();
  EXPECT(take_sum(), 2 * N);
}

static int by_score(bool first, bool second) {
  int threads = 0;
#pragma omp metadirective when(user = {condition(first)} : parallel num_threads(2)) when(user = {condition(score(9) : second)} : parallel num_threads(3)) when(implementation = {vendor(nobody)} : parallel num_threads(4))
#pragma omp atomic
  threads++;
  return threads;
}

int main() {
  by_device(), by_construct();
  EXPECT(Runner<true>().where(true, 0), 1);
  EXPECT(Runner<true>().where(true, omp_get_initial_device()) + Runner<true>().where(false, 0), 0);
  EXPECT(Runner<false>().where(true, 0), 0);
  EXPECT(100 * by_score(false, false) + 10 * by_score(true, false) + by_score(true, true), 123);
}
