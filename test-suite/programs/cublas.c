// cuBLAS is found when the test runs, so that building it needs no copy.
// REQUIRES: nvidia, cublas
// RUN: %build %cc -O2 %s -o %t
// RUN: %run %t %cublas
#include "Inputs/check.h"
#include <dlfcn.h>

enum { N = 1 << 20 };

int main(int argc, char **argv) {
  void *library = dlopen(argv[1], RTLD_NOW), *handle;
  int (*create)(void **) = dlsym(library, "cublasCreate_v2");
  int (*axpy)(void *, int, float *, float *, int, float *, int) = dlsym(library, "cublasSaxpy_v2");
  float *x = malloc(N * sizeof(float)), *y = malloc(N * sizeof(float)), three = 3;
  EXPECT(create(&handle), 0);
#pragma omp target data map(alloc : x[ : N]) map(from : y[ : N])
  {
#pragma omp target teams distribute parallel for
    for (int i = 0; i < N; i++)
      x[i] = i, y[i] = 1;
#pragma omp target data use_device_ptr(x, y)
    EXPECT(axpy(handle, N, &three, x, 1, y, 1), 0);
  }
  EXPECT(y[N - 1], 3 * (N - 1) + 1);
}
