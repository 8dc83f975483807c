// A CUDA program's launches, copies and waits are on the timeline, and its streams still overlap.
// REQUIRES: nvidia, llvm22
// RUN: %build %nvcc -O2 %s -o %t -lcudart -s
// RUN: %run env BERTH_REPORT=%t.json berth profile -o %t.html -- %t
// RUN: %run %events %t.trace.json %t.json | FileCheck %s
// RUN: %build %nvcc -O2 -fgpu-default-stream=per-thread %s -o %t.threads -lcudart -s
// RUN: %run env BERTH_REPORT=%t.json berth profile -o %t.html -- %t.threads
// RUN: %run %events %t.trace.json %t.json | FileCheck %s
#include "../cuda/Inputs/device.h"

enum { N = 1 << 20, BYTES = N * sizeof(int) };

__global__ void add(const int *from, int *to) { to[thread()] = from[thread()] + 1; }

// It counts a meeting only if the other launch runs at the same time.
__global__ void meet(int *counts, int wanted) {
  atomicAdd(counts, 1);
  for (long start = clock64(); atomicAdd(counts, 0) < wanted;)
    if (clock64() - start > 4'000'000'000)
      return;
  atomicAdd(counts + 1, 1);
  for (long start = clock64(); clock64() - start < 4'000'000;) {
  }
}

int main() {
  int *host = (int *)calloc(N, sizeof(int)), *from = on_device(N), *to = on_device(N);
  // CHECK-DAG: GPU 0 | upload {{.*}}memory=pinned | 1 events, 4194304 bytes
  // CHECK-DAG: Host | wait for cudaMemcpy
  OK(cudaMemcpy(from, host, BYTES, cudaMemcpyHostToDevice));
  // CHECK-DAG: GPU 0 | add{{.*}} | at={{.*}}streams.cu:[[#@LINE+1]] block=[256, 1, 1] grid=[4096, 1, 1] variant={{.+}} | 1 events
  add<<<N / 256, 256>>>(from, to);
  // CHECK-DAG: GPU 0 | download {{.*}}memory=staged | {{.*}} bytes
  EXPECT(read_device(to + 5), 1);

  cudaStream_t streams[2];
  for (cudaStream_t &stream : streams)
    OK(cudaStreamCreate(&stream));
  meet<<<1, 1>>>(from, 1);
  // CHECK-DAG: Host | wait for cudaDeviceSynchronize
  OK(cudaDeviceSynchronize());
  // CHECK-DAG: GPU 0 | meet{{.*}} | at={{.*}}streams.cu:[[#@LINE+2]] {{.*}} | 2 events
  for (cudaStream_t stream : streams)
    meet<<<1, 1, 0, stream>>>(from, 3);
  // CHECK-DAG: Host | wait for cudaStreamSynchronize{{.*}} | 2 events
  for (cudaStream_t stream : streams)
    OK(cudaStreamSynchronize(stream));
  EXPECT(read_device(from + 1), 3);

  // A graph is captured as ever.
  cudaGraph_t graph;
  size_t nodes;
  OK(cudaStreamBeginCapture(streams[0], cudaStreamCaptureModeGlobal));
  add<<<1, 32, 0, streams[0]>>>(from, to);
  OK(cudaStreamEndCapture(streams[0], &graph));
  OK(cudaGraphGetNodes(graph, nullptr, &nodes));
  EXPECT(nodes, 1);

  // Nobody waits for these, before a reset and before the exit.
  // CHECK-DAG: GPU 0 | dawdle{{.*}} | at={{.*}}streams.cu:[[#@LINE+1]] {{.*}} | 1 events
  dawdle<<<1, 1>>>();
  OK(cudaDeviceReset());
  // CHECK-DAG: GPU 0 | dawdle{{.*}} | at={{.*}}streams.cu:[[#@LINE+1]] {{.*}} | 1 events
  dawdle<<<1, 1>>>();
  OK(cudaGetLastError());
  // CHECK: kernels that overlap the next: 1
}
