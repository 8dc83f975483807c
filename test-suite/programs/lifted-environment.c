// A loop follows the host's floating-point modes, and leaves the flags of exceptions and the errno that
// the first thread's iterations would.
//
// RUN: %build %cc --berth-auto -O2 %s -lm -o %t
// RUN: %build %cc --berth-auto -O2 -DFLAGS %s -lm -o %t.flags
// RUN: %build %cc --berth-auto -O2 -DFLAGS -DINLINE %s -lm -o %t.inline
// RUN: %build %cc --berth-auto -O2 -ffast-math %workloads/plain/pi.c -o %t.fast
// RUN: %run %lifted %t | FileCheck %s
// RUN: %run %lifted BERTH_AUTO= BERTH_START_SECONDS=1000 %t
// RUN: %run %lifted %t.flags | FileCheck %s --check-prefix=FLAGS
// RUN: %run %lifted %t.inline | FileCheck %s --check-prefix=FLAGS
// RUN: %run env BERTH_AUTO=always OMP_NUM_THREADS=2 %report %t.fast small 2>&1 | FileCheck %s --check-prefix=FAST
// FLAGS: launches 0
// FLAGS: because the program may test the flags of floating-point exceptions
// FAST: launches 1

#define _GNU_SOURCE
#include "Inputs/check.h"
#include <errno.h>
#include <fenv.h>
#include <math.h>

#define APART __attribute__((noinline)) static
enum { N = 1000 };
static double x[N], y[N];

static void fill(double value) {
  for (int i = 0; i < N; i++)
    x[i] = value;
}

// CHECK-LABEL: host region
// CHECK-NEXT: 2 0 3 divide:
// CHECK-NEXT: because the program flushes subnormal numbers to zero
// CHECK-NEXT: because the program has changed the rounding mode
// CHECK-NEXT: because the program traps floating-point exceptions
APART double divide(double dividend, double divisor) {
  fill(dividend);
#pragma omp parallel for
  for (int i = 0; i < N; i++)
    y[i] = x[i] / divisor;
  return y[0];
}

// CHECK-NEXT: 1 0 2 errno_after:
// CHECK-NEXT: because a function of libm meets an error, and the program may read errno
APART int errno_after(double value) {
  fill(value);
  errno = 0;
#pragma omp parallel for
  for (int i = 0; i < N; i++)
    y[i] = sqrt(x[i]) + exp(-x[i]);
  return errno;
}

int main(void) {
#if defined INLINE
  unsigned division_by_zero = 4;
  __builtin_ia32_ldmxcsr(__builtin_ia32_stmxcsr() & ~division_by_zero);
  divide(1, 0);
  EXPECT(__builtin_ia32_stmxcsr() & division_by_zero, division_by_zero);
#elif defined FLAGS
  feclearexcept(FE_ALL_EXCEPT);
  divide(1, 2);
  EXPECT(fetestexcept(FE_DIVBYZERO), 0);
  divide(1, 0);
  EXPECT(fetestexcept(FE_DIVBYZERO), FE_DIVBYZERO);
#else
  double third = divide(1, 3);
  fesetround(FE_UPWARD);
  EXPECT(divide(1, 3) > third, 1);
  fesetround(FE_TONEAREST);

  unsigned usual = 0x1f80, flush_to_zero = 0x8000;
  __builtin_ia32_ldmxcsr(usual | flush_to_zero);
  double flushed = divide(1e-300, 1e10);
  __builtin_ia32_ldmxcsr(usual);
  EXPECT(flushed == 0 && divide(1e-300, 1e10) > 0, 1);

  feenableexcept(FE_DIVBYZERO | FE_INVALID);
  EXPECT(divide(6, 2), 3);
  fedisableexcept(FE_ALL_EXCEPT);

  EXPECT(errno_after(4), 0);
  EXPECT(errno_after(-1), EDOM);
  EXPECT(errno_after(5000), ERANGE);
#endif
  puts("done");
}
