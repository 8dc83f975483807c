// Calls that Clang turns into jumps stay jumps in checked code, so a deep recursion still fits on the stack.
// RUN: %build %cc -O2 -c %s -DOTHER -o %t.other.o
// RUN: %build %cc -O2 %s %t.other.o -o %t
// RUN: %run %t
#define N 64
#include "Inputs/kernels.h"

int here(long left, int *a), there(long left, int *a);

#ifdef OTHER
int there(long left, int *a) { return left ? here(left - 1, a) : a[1]; }
#else
int here(long left, int *a) { return left ? there(left - 1, a) : a[0]; }

struct Record {
  int values[N];
};

__attribute__((noinline)) int last_of(struct Record record) { return record.values[N - 1]; }

__attribute__((noinline)) int numbered(struct Record record) {
  number(record.values);
  __attribute__((musttail)) return last_of(record);
}

int main(void) {
  // LLVM 19's back end gets this call wrong.
  if (__clang_major__ > 19)
    EXPECT(numbered((struct Record){0}), N - 1);
  int *a = zeros();
  number(a);
  EXPECT(here(20000001, a), 1);
}
#endif
