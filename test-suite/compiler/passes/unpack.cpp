// RUN: %device -x c++ %s %remarks | FileCheck %s --implicit-check-not="as arguments"
// RUN: %device -x c++ %s -fverify-intermediate-code | FileCheck %s --check-prefix=PTX
// RUN: %device -x c++ %s --berth-disable=unpack | not grep unpacked0

#define LOOP(n) _Pragma("omp target teams distribute parallel for") for (int i = 0; i < n; i++)

struct Job {
  float *in, *out, scale, table[4];
  int count;
  Job *next;
};
int size;
#pragma omp declare target(size)

// CHECK: holds_pointers:{{.*}} 'job+0' is read-only
// CHECK: holds_pointers:{{.*}} 'job+8' is written
// CHECK: holds_pointers:{{.*}} the launch reads 'job', and passes its values as arguments
// PTX-LABEL: .entry {{.*}}holds_pointers{{.*}}_unpacked0(
// PTX: ld.global.nc
void holds_pointers(Job job, int n) { LOOP(n) job.out[i] = job.scale * job.in[i]; }

// CHECK: indexes_a_field:{{.*}} the launch reads 'job', and passes its values as arguments
void indexes_a_field(Job job, int n) { LOOP(n) job.out[i] = job.table[i % 4]; }

// CHECK: two_pointers:{{.*}} 'job+40+8' is written
// CHECK: two_pointers:{{.*}} the launch reads 'job', and passes its values as arguments
void two_pointers(Job *job) { LOOP(job->count) job->next->out[i] = job->in[i]; }

// CHECK: global_bound:{{.*}} the launch reads 'size', and passes its values as arguments
void global_bound(float *out) { LOOP(size) out[i] = 0; }

void writes_a_field(Job job, int n) { LOOP(n) job.scale = job.out[i] = job.in[i]; }
void writes_a_row(float **rows, int n) { LOOP(n) rows[i + 1][0] = rows[0][i]; }
void needs_no_term(Job *job, float *out, int n) { LOOP(n) out[i] = job->scale * size; }
