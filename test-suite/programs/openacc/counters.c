// A clause changes an attachment only where it changes a reference count (OpenACC 3.3, 2.7), each row
// has counts of its own, and a `static` variable in `declare` is present.
// RUN: %build %acc -O2 -Wall -Wextra -Werror %s -o %t -s
// RUN: %run %t
// RUN: %run env BERTH_DISABLE=all %t
#include "Inputs/arrays.h"

enum { N = 8 };
struct Holder {
  int *values;
};

static int width = 1, table[N];
static const int weights[2] = {3, 4};
#pragma acc declare create(width, table) copyin(weights)

static void *on_device(struct Holder *holder) {
  void *seen;
  acc_memcpy_from_device(&seen, acc_deviceptr(holder), sizeof seen);
  return seen;
}

#define IS_ATTACHED(holder) (on_device(&holder) == acc_deviceptr(holder.values))

static void attachments(void) {
  struct Holder s = {filled(N, 1)};
#pragma acc data copyin(s) copy(s.values[ : N])
  {
#pragma acc exit data delete (s.values[ : N])
#pragma acc exit data copyout(s.values[ : N]) finalize
    EXPECT(IS_ATTACHED(s), 1);
#pragma acc enter data copyin(s.values[ : N])
#pragma acc exit data delete (s.values[ : N])
    EXPECT(IS_ATTACHED(s), 1);
#pragma acc parallel loop present(s)
    for (int i = 0; i < N; i++)
      s.values[i] = 2;
  }
  EXPECT(total(s.values, N), 2 * N);

  s.values = table;
#pragma acc data copyin(s) attach(s.values)
  {
#pragma acc exit data delete (s.values[ : N])
    EXPECT(IS_ATTACHED(s), 1);
  }
#pragma acc enter data create(s) copyin(s.values[ : N])
#pragma acc exit data delete (s.values[ : N])
  EXPECT(on_device(&s) == table, 1);
#pragma acc enter data copyin(s.values[ : 0])
  EXPECT(IS_ATTACHED(s), 1);
  s.values = NULL;
  acc_attach((void **)&s.values);
  EXPECT(on_device(&s) == NULL, 1);
#pragma acc exit data delete (s)
}

static void add_to_rows(int **rows, int first) {
#pragma acc parallel loop present(rows[first : N - first][ : N])
  for (int i = first; i < N; i++)
    rows[i][0]++;
}

static void slices(void) {
  int *block = filled(N * N, 0), **rows = malloc(N * sizeof *rows);
  for (int i = 0; i < N; i++)
    rows[i] = block + N * i;
#pragma acc data copy(rows[ : N][ : N])
  {
#pragma acc exit data delete (rows[ : N][ : N])
    acc_copyin(rows[3], N * sizeof *block);
    EXPECT(IS_PRESENT(block, N * N), 1);
    add_to_rows(rows, 0);
    acc_delete(rows[3], N * sizeof *block);
#pragma acc parallel loop present(block[ : N * N])
    for (int i = 0; i < N * N; i++)
      block[i]++;
  }
  EXPECT(total(block, N * N), N + N * N);

#pragma acc enter data copyin(rows[ : N][ : N])
  for (int i = 0; i < N; i++) {
    add_to_rows(rows, i);
#pragma acc exit data copyout(rows[i][ : N])
    EXPECT(rows[i][0] + 100 * IS_PRESENT(rows[i], N), i + 3);
  }
#pragma acc exit data delete (rows[ : N])
}

static void declared(void) {
  int seen = 0;
  width = 64;
#pragma acc update device(width)
#pragma acc serial copyout(seen) present(weights)
  seen = width++ + weights[1];
#pragma acc update self(width)
  EXPECT(seen + width, 133);
}

static void shut_down(void) {
  int *values = filled(N, 1);
#pragma acc enter data copyin(values[ : N])
#pragma acc shutdown
#pragma acc init
  EXPECT(IS_PRESENT(values, N), 0);
}

int main(void) { attachments(), slices(), declared(), shut_down(); }
