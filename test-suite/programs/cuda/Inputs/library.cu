// A library with a CUDA runtime of its own, which is built and linked without Berth.
#include <cuda_runtime.h>

static __global__ void set(int *values) { values[blockIdx.x * 256 + threadIdx.x] = 9; }

// A download to pageable memory has arrived when the call returns.
extern "C" int last_of_download(int *to, size_t count) {
  int *block;
  cudaMalloc(&block, count * sizeof(int));
  set<<<count / 256, 256>>>(block);
  cudaMemcpyAsync(to, block, count * sizeof(int), cudaMemcpyDeviceToHost);
  return ((volatile int *)to)[count - 1];
}

extern "C" int lock(void *start, size_t bytes) {
  return cudaHostRegister(start, bytes, 0) ?: cudaHostUnregister(start);
}

extern "C" size_t free_bytes() {
  size_t free = 0, all;
  cudaMemGetInfo(&free, &all);
  return free;
}

extern "C" int allocate(size_t bytes) {
  void *block;
  return cudaMalloc(&block, bytes) ?: cudaFree(block);
}

extern "C" int reset() { return cudaDeviceReset(); }
