// The device's compilation sees other versions of libm, and must still plan as the host's does.
// RUN: berth-cc -fopenacc -c %s -o %t.o
// RUN: berth-c++ -fopenacc -x c++ -c %s -o %t.o
// RUN: not berth-cc -fopenacc -DDIFFERS -c %s -o %t.o 2>&1 | FileCheck %s
// CHECK: error: this file's OpenACC constructs would run in one way for the host and in another
#include <math.h>

double largest(double *a, float *b, int n) {
  double most = 0;
#pragma acc kernels
  {
    for (int i = 0; i < n; i++)
      most = fmax(most, fabs(a[i]));
    for (int i = 0; i < n; i++)
      b[i] = sqrtf(b[i]) + sqrt(b[i]) + pow(b[i], 2) + exp(a[i]) + fmin(b[i], 1) + isnan(a[i]);
    for (int i = 1; i < n; i++) {
#if defined(DIFFERS) && defined(__NVPTX__)
      a[i] = a[i - 1];
#else
      a[i] = 0;
#endif
    }
  }
  return most;
}
