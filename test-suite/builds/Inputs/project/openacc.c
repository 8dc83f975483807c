#include <openacc.h>
#include <stdio.h>
#ifdef _OPENMP
#include "sum.h"

static void with_openmp(void) { SUM("openmp"); }
#endif

int main(void) {
  int sum = 0, on_host = 0;
#pragma acc parallel loop reduction(+ : sum, on_host)
  for (int i = 0; i < 100; i++) sum += i, on_host += acc_on_device(acc_device_host);
  printf("openacc: sum %d on the %s\n", sum, on_host ? "host" : "device");
#ifdef _OPENMP
  with_openmp();
#endif
}
