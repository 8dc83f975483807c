// A program with 200 ms of set-up before its first kernel. It prints when that kernel is done.
#include "../workloads/workload.h"

int main(void) {
  double start = now();
  int value = 0;
  while (now() - start < 0.2) {
  }
#pragma omp target map(value)
  value++;
  printf("value %d\nseconds %f\n", value, now() - start);
}
