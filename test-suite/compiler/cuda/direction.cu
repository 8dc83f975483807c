// How an update will learn whether a kernel wrote: by a proof, a watcher or a comparison.
// RUN: %ptx %s %remarks | FileCheck %s
// RUN: %ptx %s -O0 --berth-disable=all %remarks | FileCheck %s
// RUN: %ptx %s | FileCheck %s --check-prefix=PTX

__device__ void recur(int *to, int depth) {
  if (depth > 1)
    recur(to + 1, depth - 1), recur(to, depth - 2);
  *to = depth;
}

extern "C" {
// CHECK: [[@LINE+3]]:{{.*}} a launch's arguments can prove that 'to' is written
__global__ void guarded(int *to, int count) {
  if (threadIdx.x < count)
    to[threadIdx.x] = 1;
}

// CHECK: [[@LINE+3]]:{{.*}} a launch's arguments can prove that 'to' is written
__global__ void strided(int *to, int count) {
  for (int i = threadIdx.x; i < count; i += blockDim.x)
    to[i] = 1;
}

// LLVM removes this store, and it still counts.
// CHECK: [[@LINE+1]]:{{.*}} a launch's arguments can prove that 'to' is written
__global__ void unchanged(int *to) { *to = *to; }

// CHECK: [[@LINE+3]]:{{.*}} would wait for the kernel to tell whether 'to' was written
__global__ void by_data(int *to, const int *flag) {
  if (*flag)
    *to = 1;
}

// CHECK: kernel recursive:{{.*}} 'to' {{is|was}} written
__global__ void recursive(int *to, int depth) { recur(to, depth); }

// CHECK: kernel assembly:{{.*}} would compare a block's bytes {{.*}} stores are out of sight
__global__ void assembly(int *to) { asm volatile("st.u32 [%0], 1;" ::"l"(to) : "memory"); }

__global__ void reads(const int *from) { __builtin_assume(*from); }
}

// PTX-NOT: .entry {{assembly|reads}}_{{.*}}_watcher
// PTX: .entry by_data_{{.*}}_watcher
// PTX: .entry recursive_{{.*}}_watcher
// PTX-NOT: .entry {{assembly|reads}}_{{.*}}_watcher
