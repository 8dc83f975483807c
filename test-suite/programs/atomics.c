// Atomic updates whose old value is unused all arrive, and a barrier orders them.
// RUN: %build %cc -O2 %s -o %t
// RUN: %run %t
#include "Inputs/check.h"

enum { N = 100000 };

int main(void) {
  float single = 0;
  double wide = 0;
  long left = 0;
  int most = -N, seen = 0, threads = 0, count = 0;
  unsigned least = -1, bits = 0, mask = -1;
  unsigned long flips = 0;
#pragma omp target teams distribute parallel for map(single, wide, left, most, least, bits, mask, flips)
  for (int i = 1; i <= N; i++) {
#pragma omp atomic
    single += 1;
#pragma omp atomic
    wide += i;
#pragma omp atomic
    left -= i;
#pragma omp atomic compare
    if (most < 5 - i) {
      most = 5 - i;
    }
#pragma omp atomic compare
    if (least > 5u - i) {
      least = 5u - i;
    }
#pragma omp atomic
    bits |= 1u << i % 20;
#pragma omp atomic
    mask &= ~(1u << i % 20);
#pragma omp atomic
    flips ^= (unsigned long)i << 32;
  }
  EXPECT(single, N);
  EXPECT(wide, N * (N + 1L) / 2);
  EXPECT(left, -N * (N + 1L) / 2);
  EXPECT(most, 4);
  EXPECT(least, 0);
  EXPECT(bits, 0xfffff);
  EXPECT(mask, 0xfff00000);
  EXPECT(flips >> 32, N);

#pragma omp target parallel map(seen, threads, count)
  {
#pragma omp atomic
    count++;
#pragma omp barrier
#pragma omp masked
    seen = count, threads = omp_get_num_threads();
  }
  EXPECT(seen, threads);
}
