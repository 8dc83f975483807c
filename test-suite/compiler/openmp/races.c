// A warning names each shared scalar that every thread of a region assigns, and no other.
// RUN: berth-cc -fopenmp --offload-arch=sm_90 -c %s -o %t.o 2>&1 | FileCheck %s \
// RUN:   --implicit-check-not=warning:
#include <omp.h>

void kernels(float *cells, int count) {
  int unmapped, found = 0, sum = 0;
#pragma omp target teams map(found, sum)
  {
    float *row;
    int own, column, once;
#pragma omp parallel private(own) reduction(+ : sum)
    {
      // CHECK: races.c:[[@LINE+1]]:7: warning: every thread of this region writes 'row'
      row = cells + omp_get_thread_num();
      own = unmapped = omp_get_thread_num();
      unmapped = own;
      // CHECK: races.c:[[@LINE+1]]:12: warning: every thread of this region writes 'column'
      for (column = 0; column < count; column++)
        row[column] = 0;
      found = 1;
      sum += own;
      if (own == 0)
        once = count;
#pragma omp single
      once = count;
#pragma omp for
      for (once = 0; once < count; once++)
        cells[once] = 0;
    }
#pragma omp parallel num_threads(1)
    own = count;
#pragma omp parallel if (0)
    own += count;
#pragma omp parallel for
    for (int i = 0; i < count; i++) {
      if (i != 3)
        continue;
      own = i;
    }
  }
}
