// cuBLAS works beside pins, variants and directives, and its own copies keep their waits.
// REQUIRES: nvidia, cublas
// RUN: %build clang -shared %S/Inputs/cublas.c -o %t.so -Wl,-soname,libcublas.so.13
// RUN: %build %nvcc -O2 %s %t.so -lcudart -o %t -s
// RUN: %run env LD_PRELOAD=%cublas %report %t 2>&1 | FileCheck %s --check-prefix=PINS
// RUN: %build %nvcc -O2 %s %t.so -lcudart -DASYNCHRONOUS -o %t.asynchronous -s
// RUN: %run env LD_PRELOAD=%cublas %report %t.asynchronous 2>&1 | FileCheck %s --check-prefix=NONE
#include "Inputs/device.h"

// PINS: peak_pinned_bytes 8388608
// NONE: peak_pinned_bytes 0

extern "C" {
int cublasCreate_v2(void **);
int cublasSaxpy_v2(void *, int, const float *, const float *, int, float *, int);
int cublasGetVector(int, int, const void *, int, void *, int);
int cublasSetVectorAsync(int, int, const void *, int, void *, int, cudaStream_t);
}

enum { N = 1 << 21 };

__global__ void add(const float *from, float *to) { to[thread()] += from[thread()]; }

int main() {
  float *host = (float *)malloc(N * sizeof(float)), three = 3, few[256];
  float *x = (float *)on_device(N), *y = (float *)on_device(N);
  void *handle;
  EXPECT(cublasCreate_v2(&handle), 0);
  for (int i = 0; i < N; i++)
    host[i] = i % 100;
  OK(cudaMemcpy(x, host, N * sizeof(float), cudaMemcpyHostToDevice));
#ifdef ASYNCHRONOUS
  dawdle<<<1, 1>>>();
  EXPECT(cublasSetVectorAsync(N, sizeof(float), host, 1, y, 1, 0), 0);
#else
  OK(cudaMemcpy(y, host, N * sizeof(float), cudaMemcpyHostToDevice));
#endif
  memset(host, 0, N * sizeof(float));
  EXPECT(cublasSaxpy_v2(handle, N, &three, x, 1, y, 1), 0);
  add<<<N / 256, 256>>>(x, y);
  memset(few, 0, sizeof few);
#pragma memcuda map(few)
#pragma memcuda update(few)
  add<<<1, 256>>>(y, few);
#pragma memcuda update(few)
  EXPECT(cublasGetVector(N, sizeof(float), y, 1, host, 1), 0);
  EXPECT(host[N - 1], (N - 1) % 100 * 5);
  EXPECT(few[7], 35);
}
