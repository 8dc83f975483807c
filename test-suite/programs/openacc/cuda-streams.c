// Work that a program queues in a queue's stream follows earlier constructs, and comes before later ones.
// REQUIRES: nvidia, llvm22
// RUN: %build %acc -O2 %s -o %t
// RUN: %run %t
#include "../Inputs/check.h"
#include <dlfcn.h>
#include <openacc.h>
#include <unistd.h>

enum { N = 1000, NON_BLOCKING = 1 };
static int a[N], delays;

static void delay(void *unused) { usleep(50000), delays++; }

int main(void) {
  void *driver = dlopen("libcuda.so.1", RTLD_NOW), *own;
  int (*create)(void **, int) = dlsym(driver, "cuStreamCreate");
  int (*call)(void *, void (*)(void *), void *) = dlsym(driver, "cuLaunchHostFunc");
  int (*fill)(void *, int, size_t, void *) = dlsym(driver, "cuMemsetD32Async");
#pragma acc enter data copyin(a)
  EXPECT(create(&own, NON_BLOCKING), 0);
  EXPECT(acc_set_cuda_stream(2, own) && acc_get_cuda_stream(2) == own, 1);
  for (int queue = 1; queue <= 2; queue++) {
    void *stream = acc_get_cuda_stream(queue);
#pragma acc parallel loop async(queue) present(a)
    for (int i = 0; i < N; i++)
      a[i] = 100;
#pragma acc host_data use_device(a)
    EXPECT(call(stream, delay, 0) + fill(a, queue, N, stream), 0);
#pragma acc parallel loop async(queue) present(a)
    for (int i = 0; i < N; i++)
      a[i] += 10;
#pragma acc update self(a) async(queue)
    EXPECT(call(stream, delay, 0), 0);
#pragma acc wait(queue)
    EXPECT(a[N - 1], 10 + queue);
    EXPECT(delays, 2 * queue);
  }
}
