// An eager construct drops a copy back only where it created, uploaded and removed the mapping, and
// nothing can have written it.
// RUN: %build %cc -O2 %s -o %t --berth-disable=keep
// RUN: %build %cc -O2 %s -o %t.off --berth-disable=copy-back
// RUN: %run %report %t unwritten 2>&1 | FileCheck %s --check-prefix=DROPPED
// RUN: %run %report BERTH_DISABLE=copy-back@main %t unwritten 2>&1 | FileCheck %s --check-prefix=DROPPED
// RUN: %run %report BERTH_DISABLE=copy-back@unwritten %t unwritten 2>&1 | FileCheck %s
// RUN: %run %report %t.off unwritten 2>&1 | FileCheck %s
// RUN: %run %report %t aliased 2>&1 | FileCheck %s
// RUN: %run %report %t loaded_pointer 2>&1 | FileCheck %s
// RUN: %run %report %t data_region 2>&1 | FileCheck %s
// RUN: %run %report %t always 2>&1 | FileCheck %s
// DROPPED: bytes_to_device 8000
// DROPPED: bytes_to_host 4000
// DROPPED: bytes_not_copied_back 4000
// CHECK: bytes_not_copied_back 0
#include "Inputs/check.h"
#include <string.h>

enum { N = 1000 };
static int a[N], b[N];

static void unwritten(int *in, int *out) {
#pragma omp target teams distribute parallel for map(in[ : N], out[ : N])
  for (int i = 0; i < N; i++)
    out[i] = in[i] + 1;
  EXPECT(out[N - 1], 1);
}

static void aliased(int *in, int *out) {
#pragma omp target map(in[ : N])
  out[0] = in[1] + 1;
  EXPECT(in[0], 1);
}

static void loaded_pointer(int *in) {
  struct {
    int *to;
  } s = {in};
#pragma omp target map(to : s) map(s.to[ : N])
  s.to[0] = in[1] + 1;
  EXPECT(in[0], 1);
}

// The host's write is lost to the copy back, although no kernel wrote the array.
static void data_region(int *in, int *out) {
#pragma omp target data map(in[ : N])
  {
    in[0] = 9;
#pragma omp target map(in[ : N], out[ : 1])
    out[0] = in[0];
  }
  EXPECT(in[0], 0);
}

static void always(int *in, int *out) {
#pragma omp target data map(to : in[ : N])
  {
    in[0] = 9;
#pragma omp target map(always, from : in[ : N]) map(out[ : 1])
    out[0] = in[0];
    EXPECT(in[0], 0);
  }
}

int main(int argc, char **argv) {
  if (!strcmp(argv[1], "unwritten"))
    unwritten(a, b);
  else if (!strcmp(argv[1], "aliased"))
    aliased(a, a);
  else if (!strcmp(argv[1], "loaded_pointer"))
    loaded_pointer(a);
  else if (!strcmp(argv[1], "data_region"))
    data_region(a, b);
  else
    always(a, b);
}
