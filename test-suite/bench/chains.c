// The time of two chains of small, long kernels, as `nowait` tasks or in OpenACC's queues: one
// after the other, and both at once.
#include "../workloads/workload.h"

enum { COUNT = 1024, TERMS = 200000, STEPS = 20 };

static void step(float *a, int queue) {
#ifdef _OPENACC
#pragma acc parallel loop copy(a[ : COUNT]) async(queue)
#else
#pragma omp target teams distribute parallel for map(a[ : COUNT]) nowait depend(inout : a[0])
#endif
  for (int i = 0; i < COUNT; i++) {
    float sum = a[i];
    for (int term = 0; term < TERMS; term++)
      sum = sum * 0.5f + queue;
    a[i] = sum;
  }
}

static void join(void) {
#ifdef _OPENACC
#pragma acc wait
#else
#pragma omp taskwait
#endif
}

static double time_of(float *first, float *second, int is_serial) {
  double start = now();
  for (int queue = 1; queue <= 2; queue++) {
    for (int count = 0; count < STEPS; count++)
      step(queue == 1 ? first : second, queue);
    if (is_serial || queue == 2)
      join(), now();
  }
  return now() - start;
}

int main(void) {
  float *first = calloc(COUNT, sizeof(float)), *second = calloc(COUNT, sizeof(float));
  time_of(first, second, 0);
  printf("serial %f\n", time_of(first, second, 1));
  printf("together %f\n", time_of(first, second, 0));
  return first[0] != 2 || second[0] != 4;
}
