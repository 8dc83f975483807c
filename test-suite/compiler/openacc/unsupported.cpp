// What Berth does not support is an error at its line, which names the clause.
// RUN: not %acc -x c++ %s -ferror-limit=0 -fno-caret-diagnostics 2>&1 \
// RUN:   | FileCheck %s --implicit-check-not=error:
int global;
int reads_global() { return global; }
struct Pair {
  int first, *second;
};

void unsupported(int *a, int **rows, Pair pair, int n) {
  // CHECK: [[@LINE+1]]:18: error: Berth does not support the 'capture' modifier
#pragma acc data copy(capture : n)
  {}
  // CHECK: [[@LINE+1]]:{{.*}} error: Berth does not support a member in a 'private'
#pragma acc parallel private(pair.first)
  {}
  // CHECK: [[@LINE+1]]:{{.*}} error: Berth does not support {{.*}} array of rows in a 'private'
#pragma acc parallel private(rows[ : n][ : n])
  {}
  // CHECK: [[@LINE+1]]:{{.*}} error: Berth supports only {{.*}} in a 'use_device' clause
#pragma acc host_data use_device(n)
  {}
#pragma acc parallel
  {
    // CHECK: [[@LINE+1]]:1: error: Berth does not support 'update' in device code
#pragma acc update self(n)
  }
  // CHECK: [[@LINE+1]]:1: error: 'n' is in no data clause, and the construct has 'default(none)'
#pragma acc serial default(none) copy(a[ : 1])
  a[0] = n;
  // CHECK: unsupported.cpp:5:29: error: 'reads_global' runs on the device, so the global 'global' needs a 'declare'
#pragma acc serial
  a[0] = reads_global();
  [=](auto) {
  // CHECK: [[@LINE+1]]:1: error: Clang cannot offload from a generic lambda
#pragma acc serial
    a[0] = 0;
  }(1);
}

// CHECK: fatal error: this file's OpenACC directives cannot be compiled
