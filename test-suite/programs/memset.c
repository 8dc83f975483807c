// omp_target_memset fills just the bytes it names, in allocated and in mapped memory.
// RUN: %build %cc -O2 %s -o %t
// RUN: %run %t
#include "Inputs/check.h"

enum { N = (5 << 20) + 3 };

int main(void) {
  int device = omp_get_default_device();
  char *bytes = calloc(N, 1), *allocated = omp_target_alloc(N, device);
  EXPECT(omp_target_memset(allocated, 1, N, device), allocated);
  EXPECT(omp_target_memset(NULL, 1, N, device), NULL);
#pragma omp target data map(bytes[ : N])
  {
    char *mapped = omp_get_mapped_ptr(bytes, device);
    omp_target_memset_async(mapped + 1, 7, N - 2, device, 0, NULL);
#pragma omp taskwait
#pragma omp target teams distribute parallel for is_device_ptr(allocated)
    for (int i = 0; i < N; i++)
      bytes[i] += allocated[i];
  }
  omp_target_memset(bytes, 3, 1, omp_get_initial_device());
  for (int i = 0; i < N; i++)
    EXPECT(bytes[i], i == 0 ? 3 : i == N - 1 ? 1 : 8);
}
