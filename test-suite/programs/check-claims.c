// BERTH_CHECK=1 stops at each kind of false claim. They are planted in the program's summaries, or by a write
// that the compiler is told does not happen.
// RUN: %build %cc -O2 %s -o %t
// RUN: %run env BERTH_CHECK=1 %t 2>&1 | FileCheck %s --check-prefix=TRUE
// TRUE: check: no false claim; launches: 3 (0 checked only in part), bytes of kept copies: {{[1-9][0-9]*}}, warnings: 0
//
// DEFINE: %{plant} = %python %S/Inputs/replace.py %t %t.false
// RUN: %run %{plant} '"touch":"overwrite"' '"touch":"read"'
// RUN: %run env BERTH_CHECK=1 not %t.false 2>&1 | FileCheck %s --check-prefix=WRITES
// WRITES: error: {{.*}}check-claims.c:{{[0-9]+}}: kernel main:{{[0-9]+}}: BERTH_CHECK: it changed byte {{[0-9]+}} of 'out', which it was not to write
//
// RUN: %run %{plant} '"touch":"write"' '"touch":"overwrite"'
// RUN: %run env BERTH_CHECK=1 not %t.false 2>&1 | FileCheck %s --check-prefix=FILLS
// FILLS: BERTH_CHECK: byte 0 of 'some' depends on bytes that the kernel was to overwrite or not to touch
//
// RUN: %run env BERTH_CHECK=1 not %t hide 2>&1 | FileCheck %s --check-prefix=KEPT
// KEPT: BERTH_CHECK: a copy of 'in[:N]', which {{.*}}check-claims.c:{{[0-9]+}} maps, is skipped, but the host and the device differ at byte 8
#include "Inputs/check.h"

enum { N = 1000 };

int main(int argc, char **argv) {
  int *in = malloc(N * sizeof *in), *out = calloc(N, sizeof *out), *some = calloc(N, sizeof *some);
  for (int i = 0; i < N; i++)
    in[i] = i;
  for (int round = 0; round < 2; round++) {
#pragma omp target teams distribute parallel for map(to : in[ : N]) map(out[ : N])
    for (int i = 0; i < N; i++)
      out[i] = in[i] + 1;
    int added;
    __asm__("addl %k2, (%1)" : "=r"(added) : "r"(in + 2), "0"((argc - 1) << round));
    out[0] += added;
  }
#pragma omp target teams distribute parallel for map(some[ : N])
  for (int i = 0; i < N; i++)
    if (i % 3)
      some[i] = i;
  EXPECT(some[4] + some[3], 4);
  printf("%d\n", out[0]);
}
