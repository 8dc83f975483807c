// What map, update, remap and unmap do, and which arguments a launch replaces.
// REQUIRES: nvidia
// RUN: %build %nvcc -O2 %s -o %t -lcudart -s
// RUN: %run %t
// RUN: %run env BERTH_DISABLE=all %t
// RUN: %build %nvcc -O0 -fgpu-rdc %s -o %t.O0 -lcudart -s
// RUN: %run %t.O0
#include "Inputs/device.h"
#include <thread>
#include <vector>

enum { N = 1 << 18, BYTES = N * sizeof(int) };
#define BOTH(a, b) a, BYTES, b, BYTES

__global__ void add(const int *from, int *to, int count, int more) {
  if (thread() < count)
    to[thread()] = from[thread()] + more;
}

__global__ void set_range(int *begin, int *end, int value) {
  for (int *at = begin + threadIdx.x; at < end; at += blockDim.x)
    *at = value;
}

struct Inner {
  char tag;
  int *to[2];
};

struct Outer {
  const char *name;
  const int *from;
  Inner inner;
  union {
    long number;
    int *pointer;
  } either;
};

__global__ void of_structure(Outer all, int side) {
  all.inner.to[side][thread()] = all.from[thread()] + *all.either.pointer;
}

template <class Body> __global__ void each(Body body) { body(thread()); }

int global[N];

void basics() {
  int *x = (int *)malloc(BYTES), *y = (int *)malloc(BYTES);
  fill(x, N, 1), fill(y, N, 2);
#pragma memcuda map(BOTH(x, y))
#pragma memcuda update(x)
  fill(x, N, 100);
  add<<<N / 256, 256>>>(x, y, N, 10);
  EXPECT(count_other(y, N, 2), 0);
#pragma memcuda update(y)
  EXPECT(count_other(y, N, 11), 0);
  // With no kernel in between, the next one goes the other way.
  fill(y, N, 20);
#pragma memcuda update(y + 5)
  add<<<1, 256>>>(y + 8, x + N - 4, 4, 1);
#pragma memcuda update(x)
  EXPECT(count_other(x, N - 4, 1) + count_other(x + N - 4, 4, 21), 0);
  add<<<N / 256, 256>>>(x, y, N, 0);
#pragma memcuda unmap(x, y)
  EXPECT(count_other(y, N, 20), 0);
  free(x), free(y);
}

void arrays(int count) {
  int local[64], square[8][8], *heap = new int[64];
#pragma clang diagnostic ignored "-Wvla-cxx-extension"
  int variable[count];
  fill(global, N, 1);
#pragma memcuda map(global, local, heap, 64 * sizeof *heap, square, variable)
#pragma memcuda update(global)
  add<<<1, 64>>>(global + N - 64, local, 64, 1);
  add<<<1, 64>>>(local, heap, 64, 1);
  add<<<1, 64>>>(heap, square[0], 64, 1);
  add<<<1, 64>>>(square[4], variable, count, 1);
#pragma memcuda update(square, variable)
#pragma memcuda unmap(global, local, heap, square, variable)
  EXPECT(square[7][7], 4);
  EXPECT(count_other(variable, count, 5), 0);
  delete[] heap;
}

// The end of the first half is the start of the second.
void ends() {
  std::vector<int> all(128);
  int *first = all.data(), *second = first + 64, *none = second + 64;
#pragma memcuda map(first, 256, second, 256, none, 0)
#pragma memcuda update(first, second, none)
  set_range<<<1, 32>>>(first, second, 1);
  set_range<<<1, 32>>>(second + 1, second + 64, 2);
#pragma memcuda update(first, second, none)
#pragma memcuda unmap(first, second, none)
  EXPECT(count_other(first, 64, 1) + count_other(second + 1, 63, 2) + second[0], 0);
}

template <int Count> void structures() {
  int from[Count], left[Count], right[Count], seven = 7, *more = &seven;
  fill(from, Count, 1), fill(left, Count, 0), fill(right, Count, 0);
#pragma memcuda map(from, left, right, more, sizeof seven)
#pragma memcuda update(from, left, right, more)
  Outer all = {"for the host", from, {'a', {left, right}}, {}};
  all.either.pointer = more;
  of_structure<<<1, Count>>>(all, 1);
  left[0] = 50;
#pragma memcuda update(left, right)
  EXPECT(count_other(right, Count, 8) + left[0], 50);
  EXPECT(all.from == from, true);
  int *a = left, *b = right;
  each<<<1, Count>>>([=] __device__(int i) { b[i] += a[i]; });
#pragma memcuda update(right)
#pragma memcuda unmap(from, left, right, more)
  EXPECT(right[0] + right[1], 66);
}

void advance(int *&pointer) {
  pointer += N / 4;
#pragma memcuda remap(pointer)
}

void remaps() {
  int *all = (int *)malloc(BYTES), *x = all, *y = all + N / 4;
  fill(all, N, 1);
#pragma memcuda map(x, BYTES / 4, y, BYTES / 4)
  for (int step = 1;; step++) {
#pragma memcuda update(x)
    add<<<N / 1024, 256>>>(x, y, N / 4, 1);
#pragma memcuda update(y)
    if (step == 2)
      break;
    x += N / 4, y += N / 4;
#pragma memcuda remap(x, y)
  }
  advance(y);
#pragma memcuda update(y)
  add<<<N / 1024, 256>>>(y, y, N / 4, 8);
#pragma memcuda update(y)
#pragma memcuda unmap(x, y)
  EXPECT(all[0] * 1000 + all[N / 4] * 100 + all[N / 2] * 10 + all[N - 1], 1239);
  free(all);
}

__constant__ int constant;
__device__ int carried;
__global__ void carry(const int *from) { carried = *from + constant; }
__global__ void drop(int *to) { *to = carried; }

// Kernels in the default stream stay in order with what the program itself does.
void own_memory() {
  int x[64], y[64], *device = on_device(64), *pinned, *managed, five = 5;
  OK(cudaMallocHost(&pinned, 256));
  OK(cudaMallocManaged(&managed, 256));
  cudaStream_t stream;
  OK(cudaStreamCreate(&stream));
  fill(x, 64, 1);
#pragma memcuda map(x, y)
#pragma memcuda update(x)
  dawdle<<<1, 1, 0, stream>>>();
  add<<<1, 64, 0, stream>>>(x, device, 64, 1);
  add<<<1, 64>>>(device, managed, 64, 1);
  add<<<1, 64>>>(managed, pinned, 64, 1);
  add<<<1, 64, 0, stream>>>(pinned, y, 64, 1);
#pragma memcuda update(y)
  EXPECT(count_other(y, 64, 5) + read_device(device + 63), 2);

  dawdle<<<1, 1, 0, stream>>>();
  OK(cudaMemcpyToSymbolAsync(constant, &five, sizeof five, 0, cudaMemcpyDefault, stream));
  carry<<<1, 1>>>(x);
  drop<<<1, 1>>>(y);
  drop<<<1, 1, 0, stream>>>(device);
#pragma memcuda update(y)
#pragma memcuda unmap(x, y)
  EXPECT(y[0] + read_device(device), 12);
}

void threads() {
  std::vector<std::thread> all;
  for (int number = 0; number < 4; number++)
    all.emplace_back([number] {
      std::vector<int> own(N, number);
#pragma memcuda map(own.data(), BYTES)
      for (int round = 0; round < 20; round++) {
#pragma memcuda update(own.data())
        add<<<N / 256, 256>>>(own.data(), own.data(), N, 1);
#pragma memcuda update(own.data())
        own[0]++;
      }
#pragma memcuda unmap(own.data())
      EXPECT(own[0] + own[N - 1], 2 * number + 60);
    });
  for (std::thread &one : all)
    one.join();
}

struct Lasting {
  int values[4];
  Lasting() {
#pragma memcuda map(values)
  }
  ~Lasting() {
#pragma memcuda unmap(values)
  }
};

int main() {
  basics();
  arrays(32);
  ends();
  structures<32>();
  remaps();
  own_memory();
  threads();
  OK(cudaDeviceReset());
  basics();
  static Lasting lasting;
}
