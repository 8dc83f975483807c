// A pinned array may be freed, emptied or given to a graph wherever a pageable one may.
// REQUIRES: nvidia
// RUN: %build %nvcc -O2 %s -o %t -s
// RUN: %run %report timeout 60 %t 2>&1 | grep 'peak_pinned_bytes  *[1-9]'
#include "Inputs/device.h"
#include <dlfcn.h>
#include <initializer_list>
#include <sys/mman.h>

// So large a block always gets pages of its own.
enum { N = 10 << 20, BYTES = N * sizeof(int) };

int *device, *flag;
cudaStream_t stream;

__global__ void wait_for(volatile int *flag) {
  while (!*flag) {
  }
}

void expect_uploads(int *array, int value) {
  fill(array, N, value);
  for (int copies = 0; copies < 3; copies++) {
    OK(cudaMemcpy(device, array, BYTES, cudaMemcpyHostToDevice));
    EXPECT(read_device(device + N / 2), value);
  }
}

int *pinned() {
  static int value;
  int *array = (int *)aligned_alloc(4096, BYTES);
  expect_uploads(array, ++value);
  return array;
}

void empty(void *array) { madvise(array, BYTES, MADV_DONTNEED); }

void in_callbacks() {
  for (cudaHostFn_t release : {cudaHostFn_t(free), cudaHostFn_t([](void *array) { free(realloc(array, 2 * BYTES)); })}) {
    OK(cudaLaunchHostFunc(stream, release, pinned()));
    OK(cudaStreamSynchronize(stream));
  }
  int *array = pinned();
  OK(cudaLaunchHostFunc(stream, empty, array));
  OK(cudaStreamSynchronize(stream));
  expect_uploads(array, -1);
  free(array);
}

void in_a_capture() {
  int *freed = pinned(), *emptied = pinned();
  cudaGraph_t graph;
  OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  dawdle<<<1, 1, 0, stream>>>();
  free(freed), empty(emptied);
  OK(cudaStreamEndCapture(stream, &graph));
  expect_uploads(emptied, -2);
  free(emptied);
}

void beside_a_kernel() {
  int *array = pinned();
  *flag = 0;
  wait_for<<<1, 1, 0, stream>>>(flag);
  free(array);
  *(volatile int *)flag = 1;
  OK(cudaStreamSynchronize(stream));
}

void in_a_graph() {
  int *array = pinned();
  cudaGraph_t graph;
  cudaGraphNode_t node;
  cudaGraphExec_t ready;
  OK(cudaGraphCreate(&graph, 0));
  OK(cudaGraphAddMemcpyNode1D(&node, graph, 0, 0, device, array, BYTES, cudaMemcpyHostToDevice));
  OK(cudaGraphInstantiateWithFlags(&ready, graph, 0));
  for (int value = 100; value < 103; value++) {
    expect_uploads(array, 0);
    fill(array, N, value);
    OK(cudaGraphLaunch(ready, stream));
    OK(cudaStreamSynchronize(stream));
    EXPECT(read_device(device + N - 1), value);
    cudaPointerAttributes attributes;
    value % 2 ? (void)dlopen("libm.so.6", RTLD_LAZY) : (void)cudaPointerGetAttributes(&attributes, array);
  }
}

int main() {
  device = on_device(N);
  OK(cudaMallocHost(&flag, sizeof *flag));
  OK(cudaStreamCreate(&stream));
  in_callbacks();
  in_a_capture();
  beside_a_kernel();
  in_a_graph();
}
