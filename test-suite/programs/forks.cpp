// A child that is forked after the first offload stops at a construct, and is free to do anything else.
// RUN: %build %cxx -O2 %s -o %t
// RUN: %run timeout 60 %t 2>&1 | FileCheck %s
// CHECK: berth: error: {{.*}}kernels.h:{{[0-9]+}}: this process was forked after its parent had started the device
// CHECK-NOT: error
#include "Inputs/kernels.h"
#include <sys/wait.h>
#include <unistd.h>

static int *values = zeros();

static struct Resident {
  int data[100];
  void *block = nullptr;
  void map() {
#pragma omp target enter data map(to : data)
    block = omp_target_alloc(100, 0);
  }
  ~Resident() {
#pragma omp target exit data map(release : data)
    omp_target_free(block, 0);
  }
} resident;

template <class Run> static int status_of(Run run) {
  int status;
  if (!fork())
    run(), exit(0);
  wait(&status);
  return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
}

int main() {
#pragma omp parallel for
  for (int i = 0; i < N; i++)
    values[i] = 0;
  EXPECT(status_of([] { add(values, 1), exit(values[9] + 4); }), 5);
  resident.map();
  add(values, 2);
  EXPECT(status_of([] { add(values, 1); }), 1);
  EXPECT(status_of([] {
           EXPECT(values[9], 2);
           free(values);
         }),
         0);
  EXPECT(total(values), 2 * N);
}
