#include "sum.h"
#include <omp.h>
#include <stdio.h>

int main(void) {
  int sum = 0, on_host = -1;
#pragma omp target teams distribute parallel for reduction(+ : sum) map(on_host)
  for (int i = 0; i < COUNT; i++) {
    sum += i;
    if (i == 0)
      on_host = omp_is_initial_device();
  }
  printf("sum %d on the %s\n", sum, on_host ? "host" : "device");
}
