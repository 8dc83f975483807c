// A malformed directive is an error at its own line and column, and the next one is still checked.
// RUN: not %launches %s -ferror-limit=0 -fno-caret-diagnostics 2>&1 \
// RUN:   | FileCheck %s --implicit-check-not=error:
// clang-format off

// CHECK: [[@LINE+1]]:1: error: a memcuda directive must be in a function
#pragma memcuda update(nothing)

#define TWO(a) a, 2.5
struct Box { int *data; };

void wrong(int *p, int n, Box box) {
  int array[4];
// CHECK: [[@LINE+1]]:16: error: expected map, update, remap or unmap
#pragma memcuda
// CHECK: [[@LINE+1]]:17: error: expected map, update, remap or unmap
#pragma memcuda copy(p)
// CHECK: [[@LINE+1]]:21: error: expected '(' after 'map'
#pragma memcuda map p, n
// CHECK: [[@LINE+1]]:24: error: expected an argument
#pragma memcuda update()
// CHECK: [[@LINE+1]]:25: error: expected an argument
#pragma memcuda unmap(p,)
// CHECK: [[@LINE+1]]:25: error: expected ')'
#pragma memcuda map(p, n
// CHECK: [[@LINE+1]]:27: error: expected ']'
#pragma memcuda update(p[0)
// CHECK: [[@LINE+1]]:26: error: expected the end of this memcuda directive
#pragma memcuda update(p);
// CHECK: [[@LINE+1]]:22: error: expected a size in bytes here
#pragma memcuda map(p)
// CHECK: [[@LINE+1]]:24: error: expected a size in bytes here
#pragma memcuda map(p, array)
// CHECK: [[@LINE+1]]:27: error: expected a pointer or an array
#pragma memcuda update(p, n)
// CHECK: [[@LINE+1]]:23: error: expected a pointer or an array
#pragma memcuda remap(n)
// CHECK: [[@LINE+1]]:21: error: expected a pointer, an array or a whole number
#pragma memcuda map(box, n)
// CHECK: [[@LINE+1]]:21: error: expected a pointer, an array or a whole number
#pragma memcuda map(TWO(p))
// CHECK: [[@LINE+2]]:5: error: use of undeclared identifier 'missing'
#pragma memcuda map(p, n, \
    missing, n)
  if (n)
// CHECK: [[@LINE+1]]:1: error: a memcuda directive stands alone between statements
#pragma memcuda update(p)
    n++;
}

template <class T> void generic(T value) {
// CHECK: [[@LINE+1]]:24: error: expected a pointer or an array
#pragma memcuda update(value)
}
template void generic(int *);
template void generic(int);
