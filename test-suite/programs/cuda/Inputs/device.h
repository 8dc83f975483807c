// What the CUDA tests share.
#pragma once
#include "../../Inputs/check.h"
#include <cuda_runtime.h>
#include <string.h>

#define OK(call) EXPECT(call, cudaSuccess)

static inline int *on_device(int count) {
  int *block;
  OK(cudaMalloc(&block, count * sizeof(int)));
  return block;
}

static inline int read_device(const int *address) {
  int value;
  OK(cudaMemcpy(&value, address, sizeof value, cudaMemcpyDeviceToHost));
  return value;
}

static inline void fill(int *array, int count, int value) {
  for (int i = 0; i < count; i++)
    array[i] = value;
}

static inline int count_other(const int *array, int count, int value) {
  int other = 0;
  for (int i = 0; i < count; i++)
    other += array[i] != value;
  return other;
}

#ifdef __CUDACC__
static __device__ int thread() { return blockIdx.x * blockDim.x + threadIdx.x; }

// Keeps a stream busy for some 20 ms.
static __global__ void dawdle() {
  for (long start = clock64(); clock64() - start < 40'000'000;) {
  }
}
#endif
