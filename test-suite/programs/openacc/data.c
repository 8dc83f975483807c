// Data clauses, the two reference counts, attachment and the routines that do the same.
// RUN: %build %acc -O2 -Wall -Wextra -Werror %s -o %t -s
// RUN: %run %t
// RUN: %run env BERTH_DISABLE=all %t
// RUN: %build %acc -O0 %s -o %t.O0 -s
// RUN: %run %t.O0
#include "Inputs/arrays.h"

enum { N = 100 };

static void add(int *a, int first, int end, int more) {
#pragma acc parallel loop present(a[first : end - first])
  for (int i = first; i < end; i++)
    a[i] += more;
}

static void counts(void) {
  int *a = filled(N, 1);
#pragma acc data copy(a[ : N])
  {
    // Neither ends a structured reference.
#pragma acc exit data copyout(a[ : N])
#pragma acc exit data delete (a[ : N]) finalize
    add(a, 0, N, 1);
#pragma acc enter data create(a[ : N])
    acc_copyin(a, N * sizeof *a);
  }
  EXPECT(total(a, N), N);
#pragma acc exit data copyout(a[ : N])
  EXPECT(total(a, N) + IS_PRESENT(a, N), N + 1);
#pragma acc enter data copyin(a[ : N])
#pragma acc exit data copyout(a[ : N]) finalize
  EXPECT(total(a, N) + IS_PRESENT(a, N), 2 * N);
}

static void sections(int low) {
  int *a = filled(N, 0), first = low, on = 0;
  // Another section holds the element that `a` points to.
#pragma acc data copy(a[0 : 5], a[first : 10])
  {
    first = 0;
#pragma acc parallel loop
    for (int i = low; i < low + 10; i++)
      a[i] = 1;
#pragma acc update self(a[low : 2]) async(1)
#pragma acc update device(a[50 : 2]) if_present
#pragma acc update self(a[low : 10]) if (on)
#pragma acc wait(1)
    EXPECT(total(a, N), 2);
  }
  EXPECT(total(a, N), 10);
#pragma acc parallel loop copyout(zero : a[ : N])
  for (int i = 0; i < N; i++)
    a[i] += 3;
#pragma acc data no_create(a[ : N])
  EXPECT(total(a, N) + IS_PRESENT(a, 1), 3 * N);
#pragma acc parallel loop copyin(a[ : N]) copyout(a[ : N]) if (!on)
  for (int i = 0; i < N; i++)
    a[i] += acc_on_device(acc_device_not_host);
#pragma acc parallel loop copyin(a[ : N]) self
  for (int i = 0; i < N; i++)
    a[i] += acc_on_device(acc_device_host);
  EXPECT(total(a, N), 5 * N);
}

static void declared_bounds(int n, int fixed[10][N], int variable[n][n]) {
#pragma acc data copy(fixed, variable)
  {
    EXPECT(acc_is_present(fixed, 10 * sizeof *fixed) + acc_is_present(variable, n * sizeof *variable), 2);
#pragma acc serial
    fixed[9][N - 1] = variable[n - 1][n - 1] = 7;
  }
  EXPECT(fixed[9][N - 1] + variable[n - 1][n - 1], 14);
}

struct Vector {
  int count, *values;
};

static void attachment(void) {
  struct Vector v = {N, filled(N, 1)}, *p = &v;
  int *values = v.values, *seen;
#pragma acc enter data copyin(v.values[ : N], v)
#pragma acc data attach(v.values)
#pragma acc parallel loop default(present)
  for (int i = 0; i < v.count; i++)
    v.values[i]++;
#pragma acc update self(v)
  EXPECT(v.values == values, 1);
#pragma acc exit data copyout(v.values[ : N])
  acc_memcpy_from_device(&seen, acc_deviceptr(&v.values), sizeof seen);
  EXPECT(total(values, N) + (seen == values), 2 * N + 1);
#pragma acc exit data delete (v)

  // The structure is copied implicitly, and then leads to the section.
#pragma acc parallel loop copy(p->values[10 : 20])
  for (int i = 10; i < 30; i++)
    p->values[i] = p->count;
  EXPECT(total(v.values, N) + IS_PRESENT(p, 1), 2 * 80 + 20 * N);
  struct {
    struct Vector inner;
  } outer = {v};
#pragma acc serial copyin(outer.inner.values[ : 1])
  outer.inner.values[0] = 0;
  EXPECT(values[0], 2);
}

static void implicit(int n, const int *restrict x, int *restrict y) {
  int table[4] = {1, 2, 3, 4}, scalar = 5;
#pragma acc parallel loop
  for (int i = 1; i < n - 1; i++)
    y[i] = x[i - 1] + x[i + 1] + table[i % 4];
#pragma acc parallel num_gangs(2)
  table[0] = scalar = 9;
  EXPECT(y[0] + y[1] + y[n - 2] + y[n - 1] + table[0] + scalar, 0 + 4 + 5 + 0 + 9 + 5);
#pragma acc kernels
  scalar = table[0];
  EXPECT(scalar, 9);
}

static int gain;

// `kernels` sees the device's value of a scalar that is present.
static void scalars(void) {
  int a[1];
  gain = 2;
  acc_copyin(&gain, sizeof gain);
  gain = 3;
#pragma acc kernels
  a[0] = gain;
#pragma acc parallel num_gangs(1)
  a[0] += 10 * gain;
  acc_delete(&gain, sizeof gain);
  EXPECT(a[0], 32);
}

static void scoped(int *a) {
#pragma acc declare copy(a[ : N])
  add(a, 0, N, 1);
  if (a[0] == 0)
    return;
  EXPECT(0, 1);
}

static void addresses(void) {
  int *a = filled(N, 0), *raw = acc_malloc(N * sizeof *raw), *seen = NULL;
  scoped(a);
#pragma acc parallel loop deviceptr(raw) copyin(a[ : N])
  for (int i = 0; i < N; i++)
    raw[i] = a[i] + 1;
  acc_map_data(a, raw, N * sizeof *raw);
#pragma acc host_data use_device(a)
  seen = a;
  EXPECT((seen == raw) + (acc_hostptr(raw + 3) == a + 3), 2);
  acc_update_self(a, N * sizeof *a);
  acc_unmap_data(a);
#pragma acc host_data use_device(a) if_present
  seen = a;
  acc_free(raw);
  EXPECT(total(a, N) + (seen == a), 2 * N + 1);
}

int main(void) {
  static int fixed[10][N], variable[7][7];
  counts();
  sections(20);
  declared_bounds(7, fixed, variable);
  attachment();
  implicit(N, filled(N, 1), filled(N, 0));
  scalars();
  addresses();
}
