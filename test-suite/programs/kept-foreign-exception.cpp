// Foreign code may hand the program a block in an exception, and read that block later.
// RUN: %build g++ -O2 -fPIC -fvisibility=hidden -shared -DLIBRARY %s -o %t.so -Wl,-soname,%basename_t.tmp.so
// RUN: %build %cxx -O2 %s %t.so '-Wl,-rpath,$ORIGIN' -o %t -s
// RUN: %run %t
struct Full {
  int *values;
};

[[gnu::visibility("default")]] void push();
[[gnu::visibility("default")]] int first();

#ifdef LIBRARY
static int *values = new int[8]();
void push() { throw Full{values}; }
int first() { return values[0]; }
#else
#define N 8
#include "Inputs/kernels.h"

int main() {
  int *values = nullptr;
  try {
    push();
  } catch (const Full &full) {
    values = full.values;
  }
  add(values, 3);
  EXPECT(first(), 3);
}
#endif
