// Only the bytes that must move do. An array has 400,000.
// RUN: %build %cxx -O2 %s -o %t
// RUN: %run %moves 400000 400000 %t ordinary_code
// RUN: %run %moves 400100 3000 %t a_few_elements
// RUN: %run %moves 100 100 %t never_needed
// RUN: %run %moves 400100 200 %t overwritten_unread
// RUN: %run %moves 40000 40000 %t part_of_the_map
// RUN: %run %moves 400000 0 %t unchanged_update
// RUN: %run not %moves 100 100 env BERTH_DISABLE=dead-copy %t never_needed
// RUN: %run not %moves 400000 400000 env BERTH_DISABLE=keep@add %t ordinary_code
#include "Inputs/kernels.h"
#include <chrono>
#include <cmath>
#include <iostream>
#include <string>
#include <vector>

extern "C" void berth_settle();

static void ordinary_code() {
  std::vector<int> a(N), b;
  std::vector<double> history;
  for (int step = 0; step < 20; step++) {
    auto start = std::chrono::steady_clock::now();
    try {
      add(a.data(), 1);
      history.push_back(std::exp(step * omp_get_wtime() * 1e-20));
    } catch (const std::exception &error) {
      std::cerr << error.what();
    }
    std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
    std::cout << "step " << step << ": " << time.count() << std::endl;
    std::cerr << history.back() << '\n';
    printf("%d %s\n", step, step % 2 ? "odd" : "even");
    a.swap(b), std::swap(a, b);
  }
  for (int element : a)
    EXPECT(element, 20);
}

static void a_few_elements() {
  int *a = zeros();
  for (int step = 0; step < 10; step++) {
    a[100 * step] = 5;
    add(a, 1);
    EXPECT(a[100 * step], 6);
  }
  free(a);
}

static void never_needed() {
  int *a = zeros(), local[N];
  number(a), number(local);
  EXPECT(total(a), total(local));
  free(a);
}

static void overwritten_unread() {
  int *a = zeros();
  number(a);
  for (int i = 0; i < N; i++)
    a[i] = i % 2;
  EXPECT(total(a), N / 2);
  free(a);
}

static void part_of_the_map(int count) {
  int *a = zeros();
#pragma omp target teams distribute parallel for map(a[ : N])
  for (int i = 0; i < count; i++)
    a[i + 32]++;
  berth_settle();
  EXPECT(a[31] * 10 + a[32], 1);
}

static void unchanged_update() {
  int *a = zeros();
#pragma omp target data map(to : a[ : N])
  for (int step = 0; step < 10; step++) {
#pragma omp target update to(a[ : N])
#pragma omp target update from(a[ : N])
  }
}

int main(int argc, char **argv) {
  std::string name = argv[1];
  if (name == "ordinary_code")
    ordinary_code();
  else if (name == "a_few_elements")
    a_few_elements();
  else if (name == "never_needed")
    never_needed();
  else if (name == "overwritten_unread")
    overwritten_unread();
  else if (name == "part_of_the_map")
    part_of_the_map(argc * N / 20);
  else
    unchanged_update();
}
