// The arrays that reach cudaMemcpy are pinned, and the program cannot tell.
// REQUIRES: nvidia
// RUN: %build %stock -O2 -fPIC -c %S/Inputs/upload.cu -o %t.o
// RUN: %build %nvcc -O2 -c %s -o %t.main.o
// RUN: %build %nvcc %t.main.o %t.o -o %t -s
// RUN: %run %report %t kinds 2>&1 | FileCheck %s --check-prefix=KINDS
// RUN: %run %report %t 2>&1 | FileCheck %s --check-prefix=PINS
// RUN: %run env BERTH_PIN_LIMIT=0 %report %t 2>&1 | FileCheck %s --check-prefix=NONE
//
// A library of its own goes around the wrappers, so nothing is pinned beside it.
// RUN: %build clang++ -shared %t.o -o %t.so -Wl,-soname,%basename_t.tmp.so
// RUN: %build %nvcc %t.main.o %t.so -lcudart -Wl,-rpath,'$ORIGIN' -o %t.shared -s
// RUN: %run %report %t.shared 2>&1 | FileCheck %s --check-prefix=NONE
#include "Inputs/device.h"

// KINDS: bytes_to_device 7340032
// KINDS: peak_pinned_bytes 7340032
// PINS: peak_pinned_bytes {{[1-9]}}
// NONE: peak_pinned_bytes 0

enum { MEBI = 1 << 18, N = 8 * MEBI, BYTES = N * sizeof(int) };

void upload_and_clear(int *to, int *from, size_t bytes, cudaStream_t stream);

int global[2 * MEBI];
__device__ int symbol[N];
int *device;
cudaStream_t stream;

__global__ void wait_for(volatile int *flag) {
  while (!*flag) {
  }
}

void kinds() {
  int local[MEBI], *heap = new int[4 * MEBI];
  fill(local, MEBI, 1), fill(global, 2 * MEBI, 2), fill(heap, 4 * MEBI, 3);
  OK(cudaMemcpy(device, local, sizeof local, cudaMemcpyHostToDevice));
  OK(cudaMemcpy(device + MEBI, global, sizeof global, cudaMemcpyDefault));
  OK(cudaMemcpyAsync(device + 3 * MEBI, heap, 4 * MEBI * sizeof(int), cudaMemcpyHostToDevice));
  EXPECT(read_device(device) + read_device(device + MEBI) + read_device(device + 3 * MEBI), 6);
  delete[] heap;
}

// An array of ones that is pinned by now, with the stream kept busy.
int *pinned_ones() {
  int *array = (int *)malloc(BYTES);
  fill(array, N, 1);
  for (int copies = 0; copies < 3; copies++)
    OK(cudaMemcpy(device, array, BYTES, cudaMemcpyHostToDevice));
  OK(cudaMemset(device, 0, BYTES));
  dawdle<<<1, 1, 0, stream>>>();
  return array;
}

void expect_uploaded(int *array, int count) {
  fill(array, N, 0);
  OK(cudaDeviceSynchronize());
  EXPECT(read_device(device) + read_device(device + count - 1), 2);
  free(array);
}

void waits() {
  for (int count : {16, int(MEBI), int(N)}) {
    int *array = pinned_ones();
    OK(cudaMemcpyAsync(device, array, count * sizeof(int), cudaMemcpyDefault, stream));
    expect_uploaded(array, count);
    array = pinned_ones();
    OK(cudaMemcpyAsync(array + N - count, device, count * sizeof(int), cudaMemcpyDefault, stream));
    EXPECT(count_other(array + N - count, count, 0), 0);
    free(array);
  }
  int *array = pinned_ones();
  upload_and_clear(device, array, BYTES, stream);
  expect_uploaded(array, N);
  array = pinned_ones();
  OK(cudaMemcpy2DAsync(device, 1024, array, 1024, 1024, BYTES / 1024, cudaMemcpyDefault, stream));
  expect_uploaded(array, N);
  array = pinned_ones();
  cudaMemcpy3DParms box = {};
  box.srcPtr = {device, 1024, 256, 64}, box.dstPtr = {array, 1024, 256, 64};
  box.extent = {1024, 64, 8}, box.kind = cudaMemcpyDeviceToHost;
  OK(cudaMemcpy3DAsync(&box, stream));
  EXPECT(count_other(array, 256 * 64 * 8, 0), 0);
  free(array);
  array = pinned_ones();
  OK(cudaMemcpyFromSymbolAsync(array, symbol, BYTES, 0, cudaMemcpyDeviceToHost, stream));
  EXPECT(count_other(array, N, 0), 0);
  free(array);
}

// A small pageable upload does not wait for its stream, which here waits for the host.
void no_new_waits() {
  int *array = pinned_ones(), *flag;
  OK(cudaMallocHost(&flag, sizeof *flag));
  *flag = 0;
  wait_for<<<1, 1, 0, stream>>>(flag);
  OK(cudaMemcpyAsync(device, array, MEBI, cudaMemcpyHostToDevice, stream));
  *(volatile int *)flag = 1;
  expect_uploaded(array, MEBI / sizeof(int));
}

void questions() {
  int *array = pinned_ones();
  cudaPointerAttributes attributes;
  OK(cudaPointerGetAttributes(&attributes, array + 5));
  EXPECT(attributes.type, cudaMemoryTypeUnregistered);
  free(array);
  array = pinned_ones();
  OK(cudaHostRegister(array + 1024, 4096, 0));
  OK(cudaHostUnregister(array + 1024));
  free(array);
}

int main(int argc, char **) {
  for (int resets = 0; resets < 2; resets++) {
    device = on_device(N);
    OK(cudaStreamCreate(&stream));
    if (argc > 1)
      return kinds(), 0;
    waits();
    no_new_waits();
    questions();
    kinds();
    OK(cudaDeviceReset());
  }
}
