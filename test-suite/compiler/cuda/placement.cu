// A CUDA kernel keeps its own code, and gains variants in which its reads are placed.
// RUN: %ptx %s | FileCheck %s
// RUN: %ptx %s %remarks | FileCheck %s --check-prefix=REMARK
// RUN: %ptx %s --berth-disable=read-only,constant | FileCheck %s --check-prefix=OFF
// RUN: %ptx %s -O0 | FileCheck %s --check-prefix=OFF
// RUN: %ptx %s -fgpu-rdc -fno-offload-lto %remarks | FileCheck %s --check-prefix=LINKED

struct Arrays {
  const float *from;
  float *to;
};

extern "C" {
__global__ void filter(const float *image, const float *weights, float *out, int n) {
  float sum = 0;
  for (int k = 0; k < n; k++)
    sum += image[threadIdx.x + k] * weights[k];
  out[threadIdx.x] = sum;
}

__global__ void structure(Arrays all) { all.to[threadIdx.x] = all.from[threadIdx.x]; }

__global__ void waits(volatile int *ready, const int *data, int *out) {
  while (!*ready) {
  }
  out[threadIdx.x] = data[threadIdx.x];
}

__global__ void takes_ticket(int *count, const int *data, int *out) {
  if (atomicAdd(count, 1) == 7)
    out[threadIdx.x] = data[threadIdx.x];
}

__global__ void scatters(const int *data, int **rows) { *rows[threadIdx.x] = data[threadIdx.x]; }

struct Wide {
  int values[1018];
};

__global__ void crowded(const int *data, int *out, Wide wide) {
  out[threadIdx.x] = data[threadIdx.x] + wide.values[threadIdx.x];
}
}

// CHECK-NOT:   {{ld.global.nc|ld.const}}
// CHECK-LABEL: .entry filter_{{.*}}_fast0(
// CHECK-DAG:   ld.global.nc
// CHECK-DAG:   ld.const
// CHECK-LABEL: .entry filter_{{.*}}_fast1(
// CHECK-NOT:   ld.const
// CHECK:       ld.global.nc
// CHECK-LABEL: .entry structure_{{.*}}_fast0(
// CHECK:       ld.global.nc
// CHECK-NOT:   .entry

// REMARK: filter:14: 'image' is read-only (reads per thread: {{.*}}, varying across a warp)
// REMARK: filter:14: 'out' is written
// REMARK: filter:14: 'weights' is read from constant memory
// REMARK: filter:14: 'image' takes the read-only path
// REMARK: structure:21: 'all+0' takes the read-only path
// REMARK: waits:23: no read is placed: it may wait for data that something else writes
// REMARK: placement.cu:30:{{.*}} takes_ticket:29: 'count' is written
// REMARK: takes_ticket:29: no read is placed: it may wait for data that something else writes
// REMARK: scatters:34: may write any device memory, so no read is placed
// REMARK: crowded:40: no read is placed: it has too many parameters

// OFF-NOT: {{_fast|ld.global.nc|ld.const}}
// LINKED: filter:14: 'weights' is not in constant memory
// LINKED: filter:14: 'weights' takes the read-only path
