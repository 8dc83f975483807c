// The simulator stops a kernel at a fault, and names the kernel, the line and the variable.
// RUN: %build %cc -O2 %s -o %t && %cc -O0 %s -o %t.debug
// RUN: %run for case in MEMBER PAST BEFORE LOCAL ALIGN BARRIER PART DIVIDE FREE CALLEE SHARED COPY CALL DEEP; do for program in %t %t.debug; do \
// RUN:   not $program $case 2>&1 | FileCheck %s --check-prefix=$case || exit; done; done
// RUN: %run not %t CACHED 2>&1 | FileCheck %s --check-prefix=CACHED
// RUN: %run not env BERTH_SIM_SEED=x %t PAST 2>&1 | FileCheck %s --check-prefix=SEED
// SEED: berth: error: BERTH_SIM_SEED{{.*}}expected a whole number
#include <omp.h>
#include <stdlib.h>
#include <string.h>

enum { N = 1000 };

struct Vector {
  int length;
  float *values;
};

static void member(float *a) {
  struct Vector v = {N, a};
#pragma omp target teams distribute parallel for map(v)
  for (int i = 0; i < v.length; i++)
    // MEMBER: kernel member:[[#@LINE-2]]: {{.*}}faults.c:[[#@LINE+1]]: a thread writes 4 bytes through {{.*}}'v{{.*}}, which is the host's memory; map
    v.values[i] = 1;
}

static void shifted(float *a, float *b, int shift) {
#pragma omp target teams distribute parallel for map(a[ : N], b[ : N])
  for (int i = 0; i < N; i++)
    // PAST: faults.c:[[#@LINE+2]]: a thread reads 4 bytes through 'a', at byte 4000 of a block of 4000 bytes
    // BEFORE: faults.c:[[#@LINE+1]]: a thread reads 4 bytes through 'a', at 4 bytes before a block of 4000 bytes
    b[i] = a[i + shift];
}

static void local(float *a, int last) {
#pragma omp target map(a[ : N])
  {
    float few[4];
    for (int i = 0; i < 4; i++)
      few[i] = a[i];
    // LOCAL: faults.c:[[#@LINE+1]]: a thread reads 4 bytes through 'few', at byte 16 of a variable of 16 bytes
    a[0] = few[last];
  }
}

static void misaligned(char *bytes, int offset) {
#pragma omp target map(bytes[ : N])
  // ALIGN: faults.c:[[#@LINE+1]]: a thread writes 8 bytes through 'bytes', at {{.*}}, which is not a multiple of 8
  *(double *)(bytes + offset) = 1;
}

static void barrier(int threads) {
#pragma omp target teams num_teams(1) thread_limit(128)
#pragma omp parallel num_threads(threads)
  if (omp_get_thread_num() < 5) {
    // BARRIER: faults.c:[[#@LINE+2]]: only 5 of a block's {{[0-9]+}} threads reach a barrier
    // PART: faults.c:[[#@LINE+1]]: only 5 of a block's {{[0-9]+}} threads reach a barrier
#pragma omp barrier
  }
}

static void divide(int *a) {
#pragma omp target map(a[ : N])
  // DIVIDE: faults.c:[[#@LINE+1]]: a thread divides an integer by zero
  a[0] = a[1] / a[2];
}

static void free_mapped(float *a) {
#pragma omp target map(a[ : N])
  // FREE: faults.c:[[#@LINE+1]]: a thread frees {{.*}}, which is not from a kernel's malloc
  free(a);
}

static void cached(int *a, int index) {
#pragma omp target map(a[ : N])
  {
#ifdef __NVPTX__
    // CACHED: faults.c:[[#@LINE+1]]: a thread writes 4 bytes through 'a', where the kernel has read by the read-only path
    a[index] = __nvvm_ldg_i(a + 2) + 1;
#else
    a[index] = 0;
#endif
  }
}

__attribute__((noinline)) static void fill(float *values, int count) {
  for (int i = 0; i < count; i++)
    // CALLEE: faults.c:[[#@LINE+1]]: a thread writes {{.*}} beside a local variable
    values[i] = i;
}

static void callee(float *a, int count) {
#pragma omp target teams distribute parallel for map(a[ : N])
  for (int i = 0; i < N; i++) {
    float few[4];
    fill(few, count);
    a[i] = few[i % 4];
  }
}

static void shared(float *a, int count) {
#pragma omp target teams num_teams(1) map(a[ : N])
  {
    float tile[32];
#pragma omp parallel for
    for (int i = 0; i < count; i++)
      // SHARED: faults.c:[[#@LINE+1]]: a thread writes 4 bytes {{.*}}variable
      tile[i] = i;
    a[0] = tile[count / 2];
  }
}

struct Quad {
  double parts[4];
};

__attribute__((noinline)) static double total(struct Quad quad, int last) { return quad.parts[0] + quad.parts[last]; }

static void copy(struct Quad *a, int index) {
#pragma omp target map(a[ : 2])
  // COPY: faults.c:[[#@LINE+1]]: a thread reads 32 bytes {{.*}}at byte 64 of a block of 64 bytes
  a[0].parts[0] = total(a[index], index);
}

static void call(void (*on_host)(float *)) {
  struct {
    void (*function)(float *);
  } callback = {on_host};
#pragma omp target map(callback)
  // CALL: faults.c:[[#@LINE+1]]: a thread calls through a pointer that leads to no function of the device
  callback.function(0);
}

// DEEP: a thread runs out of stack
static int descend(int depth) {
  volatile int kept[32];
  kept[depth & 31] = depth;
  return depth ? descend(depth - 1) + kept[depth & 31] : 0;
}

static void deep(int *a, int depth) {
#pragma omp target map(a[ : N])
  a[0] = descend(depth);
}

#define CASE(name) if (!strcmp(argv[1], name))

int main(int argc, char **argv) {
  void *a = calloc(N, 4), *b = calloc(N, 4);
  CASE("MEMBER") member(a);
  CASE("PAST") shifted(a, b, argc - 1);
  CASE("BEFORE") shifted(a, b, 1 - argc);
  CASE("LOCAL") local(a, argc + 2);
  CASE("ALIGN") misaligned(a, argc);
  CASE("BARRIER") barrier(64 * argc);
  CASE("PART") barrier(20 * argc);
  CASE("DIVIDE") divide(a);
  CASE("FREE") free_mapped(a);
  CASE("CACHED") cached(a, argc);
  CASE("CALLEE") callee(a, argc + 3);
  CASE("SHARED") shared(a, argc + 31);
  CASE("COPY") copy(a, argc);
  CASE("CALL") call(member);
  CASE("DEEP") deep(a, -argc);
}
