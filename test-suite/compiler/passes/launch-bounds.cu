// A CUDA kernel keeps its bounds, without which a launch of that size may find too few registers.
// RUN: clang++ -O2 --offload-arch=sm_90 --offload-device-only -nogpuinc -nogpulib --cuda-feature=+ptx80 -S -o - %s \
// RUN:   -fplugin=%plugin -fpass-plugin=%plugin -mllvm -berth-runtime=%root/target/release/berth-support/%llvm/device.bc \
// RUN:   | FileCheck %s

// CHECK-LABEL: .entry scale(
// CHECK: .maxntid 1024
// CHECK-NEXT: .minnctapersm 2
// CHECK-NEXT: {
extern "C" __attribute__((global, launch_bounds(1024, 2))) void scale(const float *in, float *out) {
  const int i = __nvvm_read_ptx_sreg_tid_x();
  out[i] = 2 * in[i];
}
