// What a GPU lacks is an error at the line that needs it.
// DEFINE: %{cc} = not berth-cc -O2 -fopenmp --offload-arch=sm_90 %s -o %t
// RUN: %{cc} -DLINK 2>&1 | FileCheck %s --check-prefix=LINK --implicit-check-not='Undefined ref'
// RUN: for case in WIDE HUGE SECTION; do for level in -O0 -O2; do \
// RUN:   %{cc} $level -D$case 2>&1 | \
// RUN:   FileCheck %s --check-prefix=$case --implicit-check-not=backend || exit; done; done
#include <stdlib.h>

int counter;

// LINK-DAG: missing.c:[[@LINE+1]]: error: 'counter' has no copy on the GPU
static int count(void) { return counter++; }

int main(int number, char **words) {
  double result[9] = {0};
#if defined LINK
#pragma omp target
  // LINK-DAG: missing.c:[[@LINE+1]]: error: 'rand' has no definition for the GPU
  result[0] = rand() + count();
#elif defined WIDE
#pragma omp target
  // WIDE: missing.c:[[@LINE+1]]: a GPU cannot compute with 'long double'
  result[0] = (long double)number / 3;
#elif defined HUGE
#pragma omp target
  // HUGE: missing.c:[[@LINE+1]]: a GPU cannot convert between '__int128' and
  result[0] = (double)((__int128)number << 70);
#else
  // SECTION: missing.c:[[@LINE+1]]: on a GPU, a reduction over an array of variable length
#pragma omp target teams distribute parallel for reduction(+ : result[ : number])
  for (int i = 0; i < 99; i++)
    result[i % number] += result[0];
#endif
}
