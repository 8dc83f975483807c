// Seeded sequences of directives, launches and host accesses give what a plain model gives.
// REQUIRES: nvidia
// RUN: %build %nvcc -O2 %s -o %t -lcudart -s
// RUN: %run %t 1 40
// RUN: %run env BERTH_KEEP_LIMIT=0 %t 41 50
// RUN: %run env BERTH_DISABLE=all %t 51 55
// RUN: %build %nvcc -O2 --berth-auto -DAUTO %s -o %t.auto -lcudart -s
// RUN: %run %t.auto 1 40
// RUN: %run env BERTH_KEEP_LIMIT=0 %t.auto 41 50
#include "Inputs/device.h"

enum { ARRAYS = 4, STEPS = 300 };

__host__ __device__ int mixed(int from, int to, int key) { return (from * 31 + to + key) & 0xffff; }

__global__ void combine(const int *from, int *to, int count, int key) {
  if (thread() < count)
    to[thread()] = mixed(from[thread()], to[thread()], key);
}

// Only the data says whether it writes.
__global__ void combine_if(const int *from, int *to, int count, int key) {
  if (thread() < count && *from % 2)
    to[thread()] = mixed(0, to[thread()], key);
}

struct Array {
  int *real, *host, *device;
  bool is_written;
};

unsigned long state;

int below(int end) {
  state = state * 6364136223846793005 + 1442695040888963407;
  return (state >> 33) % end;
}

void update(Array &array, int size) {
#ifndef AUTO
#pragma memcuda update(array.real)
  memcpy(array.is_written ? array.host : array.device, array.is_written ? array.device : array.host,
         size * sizeof(int));
  array.is_written = false;
#endif
}

void launch(const Array &from, Array &to, int size, cudaStream_t stream) {
  int count = 1 + below(size), source = below(size - count + 1), target = below(size - count + 1);
  int key = below(100), blocks = (count + 127) / 128;
  if (below(3)) {
    source = &from == &to ? target : source;
    combine<<<blocks, 128, 0, stream>>>(from.real + source, to.real + target, count, key);
    for (int i = 0; i < count; i++)
      to.device[target + i] = mixed(from.device[source + i], to.device[target + i], key);
    to.is_written = true;
  } else if (&from != &to) {
    combine_if<<<blocks, 128, 0, stream>>>(from.real + source, to.real + target, count, key);
    to.is_written |= from.device[source] % 2;
    for (int i = 0; i < count && from.device[source] % 2; i++)
      to.device[target + i] = mixed(0, to.device[target + i], key);
  }
}

void run(int size, cudaStream_t other) {
  Array arrays[ARRAYS];
  int *all = (int *)calloc(ARRAYS * size, sizeof(int));
  for (int index = 0; index < ARRAYS; index++) {
    Array &array = arrays[index];
    array = {all + index * size, new int[size](), nullptr, false};
#ifdef AUTO
    array.device = array.host;
#else
    array.device = new int[size];
#pragma memcuda map(array.real, size * sizeof(int))
#endif
    update(array, size);
  }
  for (int step = 0; step < STEPS; step++) {
    Array &array = arrays[below(ARRAYS)];
    int first = below(size), end = first + 1 + below(below(2) ? size - first : 1), value = below(1000);
    switch (below(12)) {
    case 0:
      for (int i = first; i < end; i++)
        array.real[i] = array.host[i] = value;
      break;
    case 1:
    case 2:
      for (int i = first; i < end; i++)
        EXPECT(array.real[i], array.host[i]);
      break;
    case 3:
#ifndef AUTO
#pragma memcuda remap(array.real)
      array.is_written = false;
#endif
    case 4:
    case 5:
      update(array, size);
      break;
    case 6:
      if (below(4) == 0)
        asm volatile("" ::: "memory");
      break;
    default:
      launch(arrays[below(ARRAYS)], array, size, below(5) ? nullptr : other);
    }
  }
  for (Array &array : arrays) {
    update(array, size);
#ifndef AUTO
#pragma memcuda unmap(array.real)
    delete[] array.device;
#endif
    EXPECT(memcmp(array.real, array.host, size * sizeof(int)), 0);
    delete[] array.host;
  }
  free(all);
}

int main(int, char **arguments) {
  cudaStream_t other;
  OK(cudaStreamCreateWithFlags(&other, cudaStreamNonBlocking));
  for (int seed = atoi(arguments[1]); seed <= atoi(arguments[2]); seed++) {
    state = seed;
    run(seed % 2 ? 100 + below(1000) : 100000 + below(100000), other);
  }
}
