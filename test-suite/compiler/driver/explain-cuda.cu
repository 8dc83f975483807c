// REQUIRES: llvm22
// RUN: berth explain --berth-auto %s | FileCheck %s

// CHECK: kernel scale:[[#@LINE+3]]
// CHECK-DAG: in: read-only; on the read-only path; pinned{{$}}
// CHECK-DAG: out: written; in global memory{{$}}
__global__ void scale(const float *in, float *out) { out[threadIdx.x] = 2 * in[threadIdx.x]; }

void run(float *on_device) {
  float *in = (float *)calloc(1 << 20, sizeof *in);
  scale<<<1, 256>>>(in, on_device);
}
