#include "sum.h"
#include <stdio.h>
#ifdef _OPENACC
#include <openacc.h>
#endif

int main(void) {
  int i, values[COUNT];
  /* Without -fopenmp, the first of these is ignored. */
#pragma omp parallel for
#pragma acc kernels
  for (i = 0; i < COUNT; i++)
    values[i] = i;
#ifdef _OPENACC
#pragma acc serial copyout(i)
  i = acc_on_device(acc_device_host);
  printf("sum %d on the %s, version %d\n", sum_of(values), i ? "host" : "device", _OPENACC);
#else
  printf("sum %d without OpenACC\n", sum_of(values));
#endif
  return 0;
}
