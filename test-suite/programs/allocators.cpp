// A block goes back to the allocator that it is from, and takes no other block's results with it.
// DEFINE: %{own} = clang++ -O2 -fPIC -fno-builtin %S/Inputs/allocator.cpp
// RUN: %build %cxx -O2 -c %s -o %t.o
// RUN: %build %{own} -DWRAPPED -c -o %t.wrapped.o && %cxx %t.o %t.wrapped.o -Wl,--wrap=malloc,--wrap=free -o %t.wrapped
// RUN: %run %t.wrapped
// RUN: %build %{own} -DOPERATORS -c -o %t.new.o && %cxx %t.o %t.new.o -o %t.solver-c++
// RUN: %run %t.solver-c++
// RUN: %build %{own} -shared -o %t.so && %cxx %t.o -o %t
// RUN: %run env LD_PRELOAD=%t.so %t
//
// An executable that is not position-independent has the usual allocator, whatever it takes the address of.
// RUN: %build %cxx -O2 -fno-pic -no-pie %s -o %t.fixed
// RUN: %run %report %t.fixed 2>&1 | grep 'peak_pinned_bytes  *[1-9]'
// RUN: %build %cxx -O2 -fno-pic -no-pie --berth-memory=managed %s -o %t.managed
// RUN: %run %t.managed
#include "Inputs/check.h"

static void (*volatile release)(void *);

static void doubled(int *in, int *out, int count) {
  for (int i = 0; i < count; i++)
    in[i] = 21;
#pragma omp target teams distribute parallel for map(to : in[ : count]) map(from : out[ : count])
  for (int i = 0; i < count; i++)
    out[i] = 2 * in[i];
}

int main() {
  release = free;
  for (int count = 1000; count < 2'000'000; count *= 1100) {
    int *in = (int *)malloc(count * sizeof(int)), *out = (int *)malloc(count * sizeof(int));
    doubled(in, out, count);
    free(in);
    EXPECT(out[5], 42);
    release(out);

    in = new int[count], out = new int[count];
    doubled(in, out, count);
    delete[] in;
    EXPECT(out[5], 42);
    delete[] out;
  }
}
