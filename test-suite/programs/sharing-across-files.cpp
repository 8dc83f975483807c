// A function of another file may hand a firstprivate variable from thread to thread, and through a pointer to const
// too. Where it turns out not to, the threads keep their copies and the loop its variants.
// REQUIRES: llvm22
// RUN: %build %cxx -O2 -c -DCALLEES %s -o %t.o
// RUN: %build %cxx -O2 -DON_%kind %s %t.o -o %t
// RUN: %run %report %t 2>&1 | FileCheck %s --check-prefixes=CHECK,%kind
// CHECK: Berth report
// CPU: only_read:
// GPU-DAG: only_read:{{.*[[:space:]]+}}1 coalesced
// GPU-DAG: temporaries:{{.*[[:space:]]+}}1 coalesced
#include "Inputs/check.h"

#pragma omp begin declare target
int take(const int &counter), twice(const int &number);
void set(int &to, int value), await(int *turn, int wanted), pass(int *turn);
#pragma omp end declare target

#ifdef CALLEES
int take(const int &counter) { return __atomic_fetch_add(&const_cast<int &>(counter), 1, __ATOMIC_RELAXED); }
void set(int &to, int value) { to = value; }
int twice(const int &number) { return 2 * number; }
void await(int *turn, int wanted) {
  while (__atomic_load_n(turn, __ATOMIC_ACQUIRE) < wanted)
    ;
}
void pass(int *turn) { __atomic_fetch_add(turn, 1, __ATOMIC_ACQ_REL); }
#else
enum { N = 200 };
static int out[N];

static void through_const(int next) {
#pragma omp target teams distribute parallel for map(out)
  for (int i = 0; i < N; i++)
    out[take(next)]++;
  for (int count : out)
    EXPECT(count, 1);
}

static void in_turns(int latest) {
  int turn = 0, threads = 0;
#pragma omp target parallel for num_threads(2) schedule(static, 1) map(out, turn, threads)
  for (int i = 0; i < 2; i++) {
    await(&turn, i);
    latest = i;
    if (i == 0)
      threads = omp_get_num_threads();
    pass(&turn);
    await(&turn, threads);
    out[i] = latest;
  }
  EXPECT(out[0], threads - 1);
}

// One thread has no race with itself.
#define CARRIES(...)                                                                               \
  _Pragma(#__VA_ARGS__) for (int i = 0; i < N; i++) set(count, count + 1), out[i] = count, out[i] += ++own;  \
  EXPECT(out[N - 1], 2 * N)

static void one_thread(int count, int own) {
  CARRIES(omp target teams distribute parallel for num_teams(1) thread_limit(1));
  CARRIES(omp target teams distribute parallel for num_teams(1) if(parallel: own > 0));
  CARRIES(omp target teams distribute parallel for num_teams(1) num_threads(1) dist_schedule(static, 7));
}

static void within_a_team(int found) {
#pragma omp target teams loop num_teams(1) map(out)
  for (int i = 0; i < 1; i++) {
#pragma omp parallel for
    for (int j = 0; j < N; j++)
      if (j == 77)
        set(found, j);
    out[i] = found;
  }
  EXPECT(out[0], 77);
}

static void only_read(int factor) {
#pragma omp target teams distribute parallel for map(out)
  for (int i = 0; i < N; i++)
    out[i] = i * twice(factor);
  EXPECT(out[N - 1], (N - 1) * 2 * factor);
}

// These lack a `private` clause. That is a race, but one that works under Clang.
[[maybe_unused]] static void temporaries(int first, int second) {
#pragma omp target teams distribute parallel for map(out)
  for (int i = 0; i < N; i++) {
    first = twice(i), second = twice(first);
    out[i] = first + second;
  }
  for (int i = 0; i < N; i++)
    EXPECT(out[i], 6 * i);
}

int main() {
  through_const(0), in_turns(-1), one_thread(0, 0), within_a_team(-1), only_read(3);
#ifdef ON_GPU
  temporaries(0, 0);
#endif
}
#endif
