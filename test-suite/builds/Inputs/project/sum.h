#include <omp.h>
#include <stdio.h>

/* Each file that calls this has a kernel of its own. */
#define SUM(part)                                                                                  \
  int sum = 0, on_host = 0;                                                                        \
  _Pragma("omp target teams distribute parallel for reduction(+ : sum, on_host)")                  \
  for (int i = 0; i < 100; i++) sum += i, on_host += omp_is_initial_device();                      \
  printf("%s: sum %d on the %s\n", part, sum, on_host ? "host" : "device")
