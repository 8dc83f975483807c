// Code that is built without Berth, and counts on the waits of a pageable copy.
#include <cuda_runtime.h>
#include <string.h>

void upload_and_clear(int *to, int *from, size_t bytes, cudaStream_t stream) {
  cudaMemcpyAsync(to, from, bytes, cudaMemcpyHostToDevice, stream);
  memset(from, 0, bytes);
}
