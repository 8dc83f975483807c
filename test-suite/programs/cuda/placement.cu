// Each launch of a plain CUDA program takes the best variant that its pointers allow.
// REQUIRES: nvidia
// RUN: %build %nvcc -O2 %s -o %t -s
// RUN: %run %report %t 2>&1 | FileCheck %s
// RUN: %run %t
// RUN: %run env BERTH_DISABLE=all %t
// RUN: %build %nvcc -O2 -fgpu-default-stream=per-thread %s -o %t.streams -lcudart -s
// RUN: %run %t.streams
#include "Inputs/device.h"

enum { N = 1 << 20, STEPS = 100, WEIGHTS = 256 };

// With the read-only path, an element that is read after it is written would have its old value.
#define CHAIN(from)                                                                                \
  _Pragma("nounroll") for (int step = 0; step < STEPS; step++) *to += (from);

__global__ void apart(const int *from, int *to) { CHAIN(*from) }
__global__ void same(const int *from, int *to) { CHAIN(*from % 7) }
__global__ void from_end(const int *end, int *to) { CHAIN(end[-1] % 7) }

struct Pair {
  const int *from;
  int *to;
};

__global__ void in_structure(Pair pair) {
  int *to = pair.to;
  CHAIN(*pair.from % 7)
}

__global__ void weigh(const int *weights, int *to) {
  int sum = 0;
  for (int k = 0; k < WEIGHTS; k++)
    sum += weights[k] * (thread() + k);
  to[thread()] = sum;
}

__device__ int global_value;
__global__ void of_global(int *to) { CHAIN(global_value % 7) }

__global__ void captured(const int *from, int *to) { CHAIN(*from % 7) }

__global__ void brief(const int *from, int *to) { to[thread()] = from[thread()] + 1; }

__global__ void lengthy(const int *from, int *to) {
  for (long start = clock64(); clock64() - start < 400'000;)
    *to = *from;
}

__global__ void roomy(const int *from, int *to) {
  extern __shared__ int room[];
  room[20000] = *from;
  __syncthreads();
  CHAIN(room[20000] + *from % 9)
}

int chained(int value) {
  for (int step = 0; step < STEPS; step++)
    value += value % 7;
  return value;
}

void write_device(int *address, int value) {
  OK(cudaMemcpy(address, &value, sizeof value, cudaMemcpyHostToDevice));
}

void aliases() {
  // The driver would lay these end to end.
  int *a = on_device(128), *b = on_device(128);
  write_device(a, 3), write_device(b, 0), write_device(a + 127, 1);
  apart<<<1, 1>>>(a, b);
  EXPECT(read_device(b), 3 * STEPS);
  same<<<1, 1>>>(a, a);
  EXPECT(read_device(a), chained(3));
  from_end<<<1, 1>>>(a + 128, a + 127);
  EXPECT(read_device(a + 127), chained(1));

  write_device(a, 3), write_device(b, 0);
  in_structure<<<1, 1>>>({a, b});
  in_structure<<<1, 1>>>({a, a});
  EXPECT(read_device(b), 3 * STEPS);
  EXPECT(read_device(a), chained(3));

  int *global;
  OK(cudaGetSymbolAddress((void **)&global, global_value));
  write_device(global, 5), write_device(b, 0);
  of_global<<<1, 1>>>(b);
  of_global<<<1, 1>>>(global);
  EXPECT(read_device(b), 5 * STEPS);
  EXPECT(read_device(global), chained(5));
}

// A table may change between launches, and two streams may have different ones at once.
void tables() {
  int *weights[2] = {on_device(WEIGHTS), on_device(WEIGHTS)}, *to[2] = {on_device(N), on_device(N)};
  cudaStream_t streams[2];
  for (cudaStream_t &stream : streams)
    OK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  for (int round = 1; round <= 3; round++) {
    int values[WEIGHTS];
    for (int side = 0; side < 2; side++) {
      fill(values, WEIGHTS, round + side);
      OK(cudaMemcpy(weights[side], values, sizeof values, cudaMemcpyHostToDevice));
    }
    OK(cudaDeviceSynchronize());
    dawdle<<<1, 1, 0, streams[0]>>>();
    for (int side = 0; side < 2; side++)
      weigh<<<N / 256, 256, 0, streams[side]>>>(weights[side], to[side]);
    OK(cudaDeviceSynchronize());
    for (int side = 0; side < 2; side++)
      EXPECT(read_device(to[side] + 1), (round + side) * WEIGHTS * (WEIGHTS + 1) / 2);
  }
}

// A kernel that is launched often is timed, and keeps its variant only if it is long.
void paces() {
  int *a = on_device(1), *b = on_device(1);
  write_device(a, 0);
  for (int round = 1; round <= 500; round++) {
    brief<<<1, 1>>>(a, b);
    brief<<<1, 1>>>(b, a);
    EXPECT(read_device(a), 2 * round);
  }
  for (int round = 0; round < 20; round++) {
    lengthy<<<1, 1>>>(a, b);
    EXPECT(read_device(b), 1000);
  }
}

void graph() {
  int *a = on_device(1), *b = on_device(1);
  write_device(a, 3);
  cudaStream_t stream;
  cudaGraph_t graph;
  OK(cudaStreamCreate(&stream));
  OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  captured<<<1, 1, 0, stream>>>(a, b);
  OK(cudaStreamEndCapture(stream, &graph));
  cudaGraphNode_t node;
  cudaKernelNodeParams launch;
  size_t count = 1;
  OK(cudaGraphGetNodes(graph, &node, &count));
  OK(cudaGraphKernelNodeGetParams(node, &launch));
  void *aliased[] = {&a, &a};
  launch.kernelParams = aliased;
  OK(cudaGraphKernelNodeSetParams(node, &launch));
  cudaGraphExec_t ready;
  OK(cudaGraphInstantiate(&ready, graph));
  OK(cudaGraphLaunch(ready, stream));
  OK(cudaDeviceSynchronize());
  EXPECT(read_device(a), chained(3));
}

void errors() {
  int *a = on_device(1), *b = on_device(1);
  write_device(a, 9), write_device(b, 0);
  roomy<<<1, 2048>>>(a, b);
  EXPECT(cudaGetLastError() != cudaSuccess, true);
  roomy<<<1, 1, 100000>>>(a, b);
  EXPECT(cudaGetLastError() != cudaSuccess, true);
  OK(cudaFuncSetAttribute(roomy, cudaFuncAttributeMaxDynamicSharedMemorySize, 100000));
  roomy<<<1, 1, 100000>>>(a, b);
  OK(cudaGetLastError());
  EXPECT(read_device(b), 9 * STEPS);
  EXPECT(cudaMalloc(&a, 1L << 50), cudaErrorMemoryAllocation);
  EXPECT(cudaGetLastError(), cudaErrorMemoryAllocation);
}

int main() {
  aliases();
  tables();
  paces();
  graph();
  errors();
  OK(cudaDeviceReset());
  aliases();
}

// CHECK:      launches fast constant texture sliced kernel
// CHECK-NEXT: 2 2 0 0 0 apart:
// CHECK:      1000 {{[0-9]+}} 0 0 0 brief:
// CHECK:        {{[1-9][0-9]+}} fell back: it is too short
// CHECK:      1 0 0 0 0 captured:
// CHECK-NEXT:   1 fell back: it is captured in a graph
// CHECK:      2 0 0 0 0 from_end:
// CHECK-NEXT:   2 fell back:
// CHECK:      4 2 0 0 0 in_structure:
// CHECK:      20 19 0 0 0 lengthy:
// CHECK:      4 2 0 0 0 of_global:
// CHECK:      1 1 0 0 0 roomy:
// CHECK:      2 0 0 0 0 same:
// CHECK:      6 6 3 0 0 weigh:
// CHECK-NEXT:   3 fell back: another stream uses constant memory
