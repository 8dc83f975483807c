// Host threads run one kernel at once, each with tables of its own, more than constant memory holds.
// RUN: %build %cc -O2 -D%kind %s -o %t
// RUN: %run %report BERTH_SIM_MULTIPROCESSORS=2 %t 2>&1 | FileCheck %s --check-prefix=%kind
// CPU: 160 0 0 0 0 main
// GPU: 160 160 {{[1-9][0-9]*}} 0 0 main
#include "Inputs/check.h"

// So large a table goes to constant memory only for a launch that fills the GPU.
#ifdef GPU
enum { N = AT_SIZE(1 << 16, 1024), TAPS = 4096 };
#else
enum { N = 2048, TAPS = 4096 };
#endif

enum { READ = AT_SIZE(TAPS, 64), STEP = AT_SIZE(64, 1) };

int main(void) {
#pragma omp parallel for num_threads(8)
  for (int thread = 0; thread < 8; thread++) {
    int *weights = malloc(TAPS * sizeof(int)), *out = malloc(N * sizeof(int)), taps = READ;
    for (int round = 0; round < 20; round++) {
      for (int i = 0; i < TAPS; i++)
        weights[i] = 100 * thread + round;
#pragma omp target teams distribute parallel for map(to : weights[ : TAPS]) map(from : out[ : N]) firstprivate(taps)
      for (int i = 0; i < N; i++) {
        int sum = i;
        for (int row = 0; row < taps; row += READ / STEP)
          for (int tap = row; tap < row + taps / STEP; tap++)
            sum += weights[tap];
        out[i] = sum;
      }
      for (int i = 0; i < N; i++)
        EXPECT(out[i], i + READ * (100 * thread + round));
    }
    free(weights), free(out);
  }
}
