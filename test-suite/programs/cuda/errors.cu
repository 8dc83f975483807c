// Each mistake stops the program, with its variable and its line.
// REQUIRES: nvidia
// RUN: %build %nvcc -O2 %s -o %t -lcudart -s
// RUN: %run sh -c 'for n in 0 1 2 3 4 5 6 7 8 9; do not %t $n 2>&1 || exit; done' | FileCheck %s
#include "Inputs/device.h"

struct Pair {
  int *first, *second;
};

__global__ void clear(int *to) { *to = 0; }
__global__ void clear_second(Pair pair) { *pair.second = 0; }
__global__ void stray(int *to) { to[1L << 40] = 0; }

int main(int, char **arguments) {
  int *mapped = (int *)malloc(1 << 20), *half = mapped + 100;
#pragma memcuda map(mapped, 1 << 20)
#pragma memcuda update(mapped)
  switch (atoi(arguments[1])) {
  case 0: {
    int *missing = (int *)malloc(4);
    // CHECK: errors.cu:[[@LINE+1]]: kernel clear:11: 'missing' (0x{{.*}}) is a host pointer that is not mapped
    clear<<<1, 1>>>(missing);
  } break;
  case 1: {
    int missing[4];
    // CHECK: errors.cu:[[@LINE+1]]: kernel clear_second:12: 'pair+8' (0x{{.*}}) is a host pointer
    clear_second<<<1, 1>>>({mapped, missing});
  } break;
  case 2: {
    int missing[4];
    // CHECK: errors.cu:[[@LINE+1]]: kernel clear:11: 'missing' (0x
    clear<<<1, 1>>>(missing + 1);
  } break;
  case 3:
    // Its pin outlasts its mapping, so the GPU could reach it.
    clear<<<1, 1>>>(mapped);
#pragma memcuda unmap(mapped)
    // CHECK: errors.cu:[[@LINE+1]]: kernel clear:11: 'mapped' (0x{{.*}}) is a host pointer
    clear<<<1, 1>>>(mapped);
    break;
  case 4:
    // CHECK: errors.cu:[[@LINE+1]]: cannot update 'arguments' (0x{{.*}}): it is not mapped
#pragma memcuda update(mapped, arguments)
    break;
  case 5:
    // CHECK: errors.cu:[[@LINE+1]]: cannot unmap 'half' (0x{{.*}}): it is not mapped
#pragma memcuda unmap(mapped, half)
    break;
  case 6:
    // CHECK: errors.cu:[[@LINE+1]]: cannot remap 'arguments' (0x{{.*}}): it is not mapped
#pragma memcuda remap(arguments)
    break;
  case 7:
    // CHECK: errors.cu:[[@LINE+1]]: cannot map 8 bytes of 'half' (0x{{.*}}): they overlap 'mapped' of {{.*}}errors.cu:17,
#pragma memcuda map(half, 8)
    break;
  case 8:
    // CHECK: errors.cu:[[@LINE+1]]: cannot map 'arguments' (0x{{.*}}): its size, -8, is negative
#pragma memcuda map(arguments, -8)
    break;
  case 9:
    // CHECK: kernel stray:13: it failed on the device
    stray<<<1, 1>>>(mapped);
#pragma memcuda update(mapped)
    printf("%d\n", *mapped);
  }
}
