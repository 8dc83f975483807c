// Data stays on the device while the host's threads work and synchronise, and each sees the others' results.
// RUN: %build %cxx -O2 %s -o %t -s
// RUN: %run %moves 401000 20000 %t

// A foreign thread has no checks, so a store that could tell it of a result flushes first.
// RUN: %build g++ -O2 -DWATCHER -c %s -o %t.watcher.o
// RUN: %build %cxx -O2 -DWATCHED %s %t.watcher.o -o %t.watched -s
// RUN: %run %t.watched
#include "Inputs/kernels.h"
#include <atomic>
#include <condition_variable>
#include <mutex>
#include <thread>

int watch(const std::atomic<bool> &is_ready, const int *a);

#ifdef WATCHER
int watch(const std::atomic<bool> &is_ready, const int *a) {
  while (!is_ready) {
  }
  return a[N - 1];
}
#else
static void regions(int *a, int start) {
#pragma omp parallel num_threads(2)
  for (int step = 1; step <= 5; step++) {
#pragma omp single
    add(a, 1);
    EXPECT(a[N / 2 * omp_get_thread_num()], start + step);
#pragma omp barrier
  }
}

static void critical_sections(int *a, int) {
#pragma omp parallel for num_threads(2)
  for (int step = 0; step < 5; step++) {
#pragma omp critical
    add(a, a[9] == a[N - 1]);
  }
}

static void tasks(int *a, int start) {
  for (int step = 1; step <= 5; step++) {
#pragma omp target teams distribute parallel for map(a[ : N]) nowait depend(inout : a[0])
    for (int i = 0; i < N; i++)
      a[i]++;
#pragma omp task depend(in : a[0])
    EXPECT(a[3], start + step);
  }
#pragma omp taskwait
}

static void conditions(int *a, int start) {
  std::mutex lock;
  std::condition_variable change;
  int turn = 0;
  auto take_turns = [&](int first) {
    for (int mine = first; mine < 5; mine += 2) {
      std::unique_lock held(lock);
      change.wait(held, [&] { return turn == mine; });
      EXPECT(a[N - 1], start + turn++);
      add(a, 1);
      change.notify_one();
    }
  };
  std::thread other(take_turns, 1);
  take_turns(0);
  other.join();
}

static void atomics(int *a, int start) {
  std::atomic<bool> is_ready = false;
  std::thread reader([&] {
#ifdef WATCHED
    EXPECT(watch(is_ready, a), start + 5);
#endif
    while (!is_ready)
      std::this_thread::yield();
    EXPECT(a[5], start + 5);
  });
  add(a, 5);
  is_ready = true;
  reader.join();
}

int main() {
  int *a = zeros(), start = 0;
  for (auto test : {regions, critical_sections, tasks, conditions, atomics}) {
    test(a, start);
    EXPECT(a[N / 3], start += 5);
  }
  free(a);
}
#endif
