// Two nowait kernels run at the same time, and depend keeps a third after both.
// RUN: %build %cc -O2 %s -o %t
// RUN: %run %t
#include "Inputs/check.h"

static int arrived, met[2];

// Waits, for at most ten seconds, until `count` kernels have arrived.
static void meet(int me, int count) {
#pragma omp target nowait depend(out : met[me]) map(alloc : arrived) map(from : met[me : 1])
  {
    int seen;
#pragma omp atomic capture
    seen = ++arrived;
    for (double end = omp_get_wtime() + 10; seen < count && omp_get_wtime() < end;) {
#pragma omp atomic read
      seen = arrived;
    }
    met[me] = seen >= count;
  }
}

int main(void) {
  int both = 0;
#pragma omp target data map(to : arrived)
  {
    // Loading a kernel may wait for the GPU to be idle, so the first launch is alone.
    meet(0, 1);
#pragma omp taskwait
    meet(0, 3), meet(1, 3);
#pragma omp target nowait depend(in : met[0], met[1]) map(to : met) map(from : both)
    both = met[0] && met[1];
#pragma omp taskwait
  }
  EXPECT(both, 1);
}
