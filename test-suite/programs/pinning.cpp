// Arrays of every kind are pinned when they are copied, and no pin outlives its memory.
// RUN: %build %cxx -O2 %s -o %t -Wno-vla-cxx-extension
// RUN: %run for kind in heap vector local variable global exception thread reuse; do %report %t $kind 2>&1 | FileCheck %s --check-prefix=PINNED || exit; done
// RUN: %run %report %t unseen 2>&1 | FileCheck %s --check-prefix=LATER
// RUN: %run %report %t mapped 2>&1 | FileCheck %s --check-prefix=STAGED
// RUN: %run %report BERTH_PIN_LIMIT=1023K %t heap 2>&1 | FileCheck %s --check-prefix=STAGED
// RUN: %run %report BERTH_DISABLE=pin %t heap 2>&1 | FileCheck %s --check-prefix=STAGED
// RUN: %run %t fork
//
// A jump would skip the end of a local array's pin.
// RUN: %build %cxx -O2 -DJUMPS %s -o %t.jumps -Wno-vla-cxx-extension
// RUN: %run %report %t.jumps longjmp 2>&1 | FileCheck %s --check-prefix=LATER
// PINNED: bytes_staged 0
// PINNED: peak_pinned_bytes 1048576
// LATER: bytes_staged 2097152
// LATER: peak_pinned_bytes 1048576
// STAGED: peak_pinned_bytes 0
#include "Inputs/check.h"
#include <csetjmp>
#include <string>
#include <sys/mman.h>
#include <sys/wait.h>
#include <thread>
#include <unistd.h>
#include <vector>

constexpr int N = 1 << 18, BYTES = N * sizeof(int);
static int global[N];
static std::jmp_buf back;

static void round_trip(int *a, int seed, int n = N) {
  for (int i = 0; i < n; i++)
    a[i] = seed + i;
#pragma omp target teams distribute parallel for map(a[ : n])
  for (int i = 0; i < n; i++)
    a[i] *= 2;
  for (int i = 0; i < n; i++)
    EXPECT(a[i], 2 * (seed + i));
}

[[gnu::noinline]] static void local(const std::string &exit) {
  int a[N];
  round_trip(a, 1);
  if (exit == "exception")
    throw 1;
#ifdef JUMPS
  std::longjmp(back, 1);
#endif
}

// Each way out is followed by a pin elsewhere, so a pin that lingered would double the peak.
int main(int argc, char **argv) {
  const std::string kind = argv[1];
  if (kind == "local" || kind == "exception" || kind == "longjmp") {
    try {
      if (!setjmp(back))
        local(kind);
    } catch (int) {
    }
  } else if (kind == "thread") {
    std::thread([&] { local(kind); }).join();
  } else if (kind == "variable") {
    for (int round = 0; round < 2; round++) {
      int a[N + argc - 2];
      round_trip(a, round);
    }
  } else if (kind == "heap" || kind == "reuse") {
    // A stale pin would copy the pages of the block that was here before.
    for (int round = 0; round < (kind == "heap" ? 1 : 3); round++) {
      int *a = (int *)malloc(BYTES);
      round_trip(a, round);
      a = (int *)realloc(realloc(a, 64 * BYTES), BYTES);
      round_trip(a, round + 10);
      void (*volatile foreign_free)(void *) = free;
      foreign_free(a);
    }
  } else if (kind == "vector") {
    std::vector<int> a(N);
    round_trip(a.data(), 2);
  } else if (kind == "unseen") {
    void *(*volatile foreign_malloc)(size_t) = malloc;
    int *a = (int *)foreign_malloc(BYTES);
    round_trip(a, 3), round_trip(a, 4);
    free(a);
    return 0;
  } else if (kind == "mapped") {
    for (int round = 0; round < 3; round++) {
      int n = 9 * N + 5, access = PROT_READ | PROT_WRITE;
      int *a = (int *)mmap(nullptr, n * sizeof(int), access, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
      round_trip(a, round, n), round_trip(a, round + 1, n);
      munmap(a, n * sizeof(int));
    }
    return 0;
  } else if (kind == "fork") {
    int *a = (int *)malloc(BYTES), status = 1;
    if (fork() == 0)
      return round_trip(a, 5), 0;
    wait(&status);
    EXPECT(status, 0);
  }
  round_trip(global, 6);
}
