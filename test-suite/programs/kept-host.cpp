// Host code finds the device's results, however it comes to read them.
// RUN: %build %cxx -O2 %s -o %t
// RUN: %run %t | FileCheck %s
// CHECK: printed G
// CHECK: streamed H
// CHECK: at exit 3
#include "Inputs/kernels.h"
#include <atomic>
#include <csetjmp>
#include <iostream>
#include <mutex>
#include <sstream>
#include <thread>
#include <unistd.h>
#include <vector>

static int *shared;

static void freed_and_reused() {
  for (int round = 0; round < 3; round++) {
    int *a = zeros();
    add(a, 1);
    EXPECT(total(a), N);
    free(a);
  }
  int *a = zeros();
  add(a, 2);
  a = (int *)realloc(a, 40 * N);
  EXPECT(a[N - 1], 2);
  free(a);
}

static __attribute__((noinline)) long on_the_stack(int amount, int length) {
  int fixed[N] = {}, variable[length];
  std::fill_n(variable, N, 0);
  add(fixed, amount), add(variable, amount);
  return total(fixed) + total(variable);
}

static void other_threads(int *a) {
  std::atomic<int> turn = 0;
  std::mutex lock;
  lock.lock();
  std::thread other([&] {
    while (turn != 1)
      std::this_thread::yield();
    EXPECT(a[3]++, 1);
    turn = 2;
    std::lock_guard guard(lock);
    EXPECT(a[3], 3);
  });
  add(a, 1);
  turn = 1;
  while (turn != 2) {
  }
  add(a, 1);
  lock.unlock();
  other.join();

  add(a, 1);
#pragma omp parallel num_threads(2)
  EXPECT(a[omp_get_thread_num()], 3);
}

struct Witness {
  int *a, expected;
  ~Witness() { EXPECT(a[0], expected); }
};

static void exceptions(int *a) {
  try {
    Witness witness{a, 1};
    add(a, 1);
    throw 1;
  } catch (int) {
  }
  try {
    add(a, 1);
    std::vector<int>(1).at(a[9]);
  } catch (const std::out_of_range &) {
    EXPECT(a[1]++, 2);
  }
  try {
    add(a, 1);
    shared = new int[1L << 45];
  } catch (const std::bad_alloc &) {
    EXPECT(a[1]++, 4);
  }
  EXPECT(a[1], 5);
}

static std::jmp_buf target;

static __attribute__((noinline)) void add_and_jump(int *a) {
  add(a, 1);
  std::longjmp(target, 1);
}

static void jumps(int *a) {
  if (!setjmp(target))
    add_and_jump(a);
  EXPECT(a[N - 1], 1);
}

static void system_calls(int *a) {
  int ends[2];
  EXPECT(pipe(ends), 0);
  number(a);
  EXPECT(write(ends[1], a + 77, 4), 4);
  add(a, 1);
  EXPECT(read(ends[0], a, 4), 4);
  add(a, 1);
  EXPECT(a[0], 78);
}

static void unseen_code(int *a) {
  static int (*volatile first)(int *) = [](int *a) { return a[0]++; };
  add(a, 1);
  EXPECT(first(a), 1);
  add(a, 1);
  asm volatile("incl (%0)" ::"r"(a) : "memory");
  add(a, 1);
  EXPECT(*(volatile int *)a, 5);
}

static void output(int *a) {
  struct Spy : std::streambuf {
    int overflow(int letter) override {
      EXPECT(shared[0], 'I');
      return letter;
    }
  } spy;
  std::ostream watched(&spy);
  shared = a;
  add(a, 'G');
  printf("printed %s\n", (char *)a);
  add(a, 1);
  std::cout << "streamed " << (char *)a << std::endl;
  add(a, 1);
  watched << 1;
}

int main(int argc, char **) {
  freed_and_reused();
  for (int amount = 1; amount < 3; amount++)
    EXPECT(on_the_stack(amount, N + argc), 2 * amount * N);
  for (auto test : {other_threads, exceptions, jumps, system_calls, unseen_code, output})
    test(std::vector<int>(N).data());
  shared = zeros();
  atexit([] { printf("at exit %d\n", shared[N / 2]); });
  add(shared, 3);
  exit(0);
}
