// Memory from the CUDA runtime, and an object from nvcc, beside target regions.
// REQUIRES: nvidia
// RUN: %build %cuda/bin/nvcc -c -arch=compute_75 %S/Inputs/twice.cu -o %t.o
// RUN: %build %cxx -O2 %s %t.o -I%cuda/include -L%cuda/lib -L%cuda/lib64 -lcudart_static -o %t -Wno-openmp-mapping -s
// RUN: %run %t
#include "Inputs/check.h"
#include <cuda_runtime_api.h>
#include <vector>

void twice(int *on_device, int count);

struct Unified {
  static void *operator new(size_t bytes) {
    void *memory;
    EXPECT(cudaMallocManaged(&memory, bytes), cudaSuccess);
    return memory;
  }
  static void operator delete(void *memory) { cudaFree(memory); }

  int value = 1;
  void grow() {
#pragma omp target
    value += 10;
  }
};

template <class T> struct Allocator {
  using value_type = T;
  T *allocate(size_t count) { return static_cast<T *>(Unified::operator new(count * sizeof(T))); }
  void deallocate(T *memory, size_t) { cudaFree(memory); }
};

int main() {
  int count, *device, *pinned, *managed, result[4];
  EXPECT(cudaGetDeviceCount(&count), cudaSuccess);
  EXPECT(omp_get_num_devices(), count);
  cudaSetDevice(count - 1), omp_set_default_device(count - 1);
  cudaMalloc((void **)&device, sizeof result);
  cudaMallocHost((void **)&pinned, sizeof result);
  cudaMallocManaged((void **)&managed, sizeof result);
  cudaMemset(device, 0, sizeof result);
  pinned[0] = 1, managed[0] = 2;
  struct {
    int *device, *managed;
  } holder = {device, managed};
#pragma omp target map(to : holder)
  holder.device[1] = pinned[1] = holder.managed[1] = device[0] + pinned[0] + managed[0];
  twice(device, 4);
#pragma omp target map(device[ : 2])
  device[0] = device[1] + 1;
  cudaMemcpy(result, device, sizeof result, cudaMemcpyDeviceToHost);
  EXPECT(result[0] * 100 + pinned[1] * 10 + managed[1], 733);

  int *mapped = result;
#pragma omp target data map(mapped[ : 4]) use_device_ptr(mapped)
  twice(mapped, 4);
  EXPECT(result[0], 14);

  Unified *object = new Unified;
  std::vector<int, Allocator<int>> values(10);
  object->grow();
#pragma omp target
  values[9] = object->value++;
  EXPECT(values[9] + object->value, 23);
  delete object;

  // The CUDA runtime can still copy an array that Berth has pinned, whole or in part.
  int *large = (int *)calloc(1 << 20, sizeof(int));
#pragma omp target map(large[ : 1 << 20])
  large[0] = 9;
  EXPECT(cudaMemcpy(device, large, sizeof result, cudaMemcpyDefault), cudaSuccess);
  free(large);
}
