// Teams and threads share a variable that is firstprivate to `target` alone, and the host's
// variable keeps its value.
// RUN: %build %cxx -O2 -std=c++20 -Wno-vla-cxx-extension %s -o %t
// RUN: %build %cxx -O0 -g -std=c++20 -Wno-vla-cxx-extension %s -o %t.debug
// RUN: %run %t
// RUN: %run %t.debug
#include "Inputs/check.h"
#include <algorithm>
#include <utility>

#define DIRECTIVE(...) _Pragma(#__VA_ARGS__)

enum { N = 96, FIRST = 5, THREADS = 4 };

template <class T> static T take(T &counter) {
  T old;
#pragma omp atomic capture
  old = counter++;
  return old;
}

#define EXPECT_EACH_ONCE(numbers)                                                                  \
  std::sort(numbers, numbers + N);                                                                 \
  for (int i = 0; i < N; i++)                                                                      \
  EXPECT(std::exchange(numbers[i], 0), FIRST + i)

#define NUMBERED(next, ...)                                                                        \
  __VA_ARGS__ for (int i = 0; i < N; i++) numbers[i] = take(next);                                 \
  DIRECTIVE(omp taskwait) EXPECT_EACH_ONCE(numbers);                                               \
  EXPECT(next, FIRST)

template <class T> static void spellings(T &next, bool offloads) {
  int numbers[N];
  NUMBERED(next, DIRECTIVE(omp target parallel for if(target: offloads)));
  NUMBERED(next, DIRECTIVE(omp target teams distribute num_teams(3) if(offloads)));
  NUMBERED(next, DIRECTIVE(omp target teams distribute parallel for shared(next) num_teams(3)
                               if(target: offloads) nowait));
  NUMBERED(next, DIRECTIVE(omp target if(offloads))
                     DIRECTIVE(omp teams distribute parallel for num_teams(3)));
  NUMBERED(next, DIRECTIVE(omp target teams num_teams(3) if(offloads))
                     DIRECTIVE(omp distribute parallel for));
}

int global = FIRST;

static void kinds_of_variable(bool offloads) {
  int numbers[N], next = FIRST, counts[2] = {0, FIRST};
  NUMBERED(global, DIRECTIVE(omp target teams distribute parallel for if(target: offloads)));
  NUMBERED(global, DIRECTIVE(omp target if(offloads)) DIRECTIVE(omp teams distribute num_teams(3)));
  NUMBERED(counts[1], DIRECTIVE(omp target firstprivate(counts) if(offloads))
                          DIRECTIVE(omp teams distribute num_teams(3)));
  NUMBERED(counts[1], DIRECTIVE(omp target teams distribute parallel for num_teams(3)
                                    defaultmap(firstprivate: aggregate) map(numbers)
                                    if(target: offloads)));
  [&] { NUMBERED(next, DIRECTIVE(omp target parallel for if(target: offloads))); }();
  [&, next]() mutable { NUMBERED(next, DIRECTIVE(omp target teams distribute num_teams(3))); }();

  auto counter = [next]() mutable { return take(next); };
#pragma omp target teams distribute parallel for num_teams(3) if (target : offloads)
  for (int i = 0; i < N; i++)
    numbers[i] = counter();
  EXPECT_EACH_ONCE(numbers);
  EXPECT(counter(), FIRST);
}

// The shared pointer starts as a device address.
static void pointers(int width, bool offloads) {
  int numbers[N], *end = numbers;
#pragma omp target parallel for map(from : end[0 : N]) if (target : offloads)
  for (int i = 0; i < N; i++)
#pragma omp critical
    *end++ = FIRST + i;
  EXPECT_EACH_ONCE(numbers);

  typedef int Row[width];
  Row *row = (Row *)numbers;
#pragma omp target data map(from : numbers) if (offloads)
#pragma omp target parallel for if (target : offloads)
  for (int i = 0; i < N; i++)
#pragma omp critical
    (*row++)[0] = FIRST + i;
  EXPECT_EACH_ONCE(numbers);
  EXPECT(end == numbers && +*row == numbers, true);
}

static void handed_over(bool offloads) {
  int by_barrier = 0, by_critical = -1, by_lock = 0, by_task = 0, threads, seen[THREADS][4];
  double sum = 0.5;
  const void *addresses[THREADS];
  omp_lock_t lock;
#pragma omp target parallel num_threads(THREADS) map(threads) if (target : offloads)
  {
    const int me = omp_get_thread_num();
    int *pointer = &by_barrier;
    if (me == 0)
      *pointer = 7, threads = omp_get_num_threads(), omp_init_lock(&lock);
#pragma omp critical
    by_critical = me;
#pragma omp for reduction(+ : sum)
    for (int i = 0; i < N; i++)
      sum += 1;
    omp_set_lock(&lock);
    by_lock = by_lock + 1;
    omp_unset_lock(&lock);
#pragma omp single
#pragma omp task
    by_task = 2;
    seen[me][0] = by_barrier + by_task, seen[me][1] = by_critical, seen[me][2] = by_lock;
    seen[me][3] = 2 * sum, addresses[me] = &offloads;
  }
  for (int thread = 0; thread < threads; thread++) {
    EXPECT(seen[thread][0], 9);
    EXPECT(seen[thread][1], seen[0][1]);
    EXPECT(seen[thread][2], threads);
    EXPECT(seen[thread][3], 2 * N + 1);
    EXPECT(addresses[thread] == addresses[0], true);
  }
  EXPECT(by_barrier + by_critical + by_lock + by_task + 2 * sum, 0);
}

// Each launch has its own copy, and outlives the host's variable.
[[gnu::noinline]] static void start(int *numbers, int next, int &gate, bool offloads) {
#pragma omp target teams distribute parallel for map(from : numbers[0 : N]) num_teams(3) nowait     \
    depend(in : gate) if (target : offloads)
  for (int i = 0; i < N; i++)
    numbers[i] = take(next);
}

static void deferred(bool offloads) {
  int numbers[3][N], gate;
#pragma omp parallel num_threads(2)
#pragma omp single
  {
    omp_event_handle_t opened;
#pragma omp task detach(opened) depend(out : gate)
    gate = 0;
    for (int *own : numbers)
      start(own, FIRST, gate, offloads);
    omp_fulfill_event(opened);
#pragma omp taskwait
  }
  for (int *own : numbers) {
    EXPECT_EACH_ONCE(own);
  }
}

[[gnu::noinline]] static void add_in_parallel(int *to, int amount) {
#pragma omp parallel for
  for (int i = 0; i < N; i++)
    to[i] += amount;
}

// One team's threads share these in Clang's own code.
static void through_a_reference(int &one) {
  int numbers[N];
#pragma omp target
#pragma omp teams distribute
  for (int i = 0; i < N; i++)
    numbers[i] = one;
#pragma omp target teams distribute
  for (int part = 0; part < 2; part++) {
    const int first = part * N / 2;
#pragma omp parallel for
    for (int i = 0; i < N / 2; i++)
      numbers[first + i] += one;
  }
#pragma omp target
  {
#pragma omp parallel for
    for (int i = 0; i < N; i++)
      take(one);
    add_in_parallel(numbers, one);
  }
  EXPECT(std::count(numbers, numbers + N, 3 + N), N);
  EXPECT(one, 1);
}

// These lack a private clause, and keep their copies.
static void temporaries() {
  int sums[N], total = 0, largest = 0, sum, j;
#pragma omp target teams distribute parallel for map(total, largest)
  for (int i = 0; i < N; i++) {
    sum = 0;
    for (j = 0; j < i; j++) {
#pragma omp atomic
      total++;
      sum += 2;
    }
#pragma omp critical
    largest = std::max(largest, sum);
    sums[i] = sum + j;
  }
  for (int i = 0; i < N; i++)
    EXPECT(sums[i], 3 * i);
  EXPECT(total, N * (N - 1) / 2);
  EXPECT(largest, 2 * (N - 1));
}

int main(int argc, char **) {
  // libomp can abort in the reduction once the host has run deferred teams.
  handed_over(true), handed_over(false);
  for (const bool offloads : {true, false}) {
    int narrow = FIRST;
    double real = FIRST;
    spellings(narrow, offloads);
    spellings(real, offloads);
    kinds_of_variable(offloads);
    pointers(argc, offloads);
    deferred(offloads);
  }
  temporaries();
  through_a_reference(argc);
}
