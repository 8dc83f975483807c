// RUN: %device -x c++ %s %remarks | FileCheck %s --implicit-check-not="are arguments"
// RUN: %device -x c++ %s -fverify-intermediate-code | FileCheck %s --check-prefix=PTX
// RUN: %device -x c++ %s --berth-disable=unpack | not grep unpacked0

#define LOOP _Pragma("omp target teams distribute parallel for") for (int i = 0; i < n; i++)

struct Job {
  float *in, *out, scale, table[4];
  Job *next;
};

// CHECK: holds_pointers:{{.*}} 'job+0' is read-only
// CHECK: holds_pointers:{{.*}} 'job+8' is written
// CHECK: holds_pointers:{{.*}} the fields of 'job' are arguments
// PTX-LABEL: .entry {{.*}}holds_pointers{{.*}}_unpacked0(
// PTX: ld.global.nc
void holds_pointers(Job job, int n) { LOOP job.out[i] = job.scale * job.in[i]; }

void writes_a_field(Job job, int n) { LOOP job.scale = job.out[i] = job.in[i]; }
void indexes_a_field(Job job, int n) { LOOP job.out[i] = job.table[i % 4]; }
void writes_through_two_pointers(Job job, int n) { LOOP job.next->out[i] = job.in[i]; }
