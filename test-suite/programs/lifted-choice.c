// Left to choose, the runtime hands a long loop over to the device, and moves a loop that repeats. Each
// iteration runs once wherever that happens.
//
// RUN: %build %cc --berth-auto -O2 %s -o %t
// RUN: %run env BERTH_START_SECONDS=0 OMP_NUM_THREADS=2 %report %t 2>&1 | FileCheck %s
// RUN: %run env BERTH_START_SECONDS=0 OMP_NUM_THREADS=5 %t
// RUN: %run env BERTH_START_SECONDS=1e6 %report %t brief 2>&1 | FileCheck %s --check-prefix=HOST
// HOST: launches 0
// HOST: because its iterations take turns at a critical section

#include "Inputs/check.h"

enum { ROWS = 2003, WIDTH = 101, N = ROWS * WIDTH };
static int runs[N];

static unsigned churn(unsigned x, int rounds) {
  for (int round = 0; round < rounds; round++)
    x = x * x + 12345;
  return x;
}

// CHECK-LABEL: device both host region
// CHECK: {{[1-9][0-9]* [0-9]+ [0-9]+}} again:
static void again(void) {
#pragma omp parallel for
  for (int i = 0; i < N; i++)
    runs[i] += 1 + (churn(i, 20) == 7);
}

// CHECK: 0 1 0 once:
static void once(int rounds) {
  long sum = 0;
  int last = -1;
#pragma omp parallel for collapse(2) reduction(+ : sum) lastprivate(last)
  for (int i = 0; i < ROWS; i++)
    for (int j = 0; j < WIDTH; j++) {
      last = i * WIDTH + j;
      runs[last] += 1 + (churn(last, rounds) == 7);
      sum += last;
    }
  EXPECT(sum, N * (N - 1L) / 2);
  EXPECT(last, N - 1);
}

int main(int argc, char **argv) {
  // The device is then ready, however long it takes to start.
#pragma omp target if (argc == 1)
  {}
  int rounds = argc == 1 ? 60 : 2, turns = 0;
  once(rounds * 30);
  for (int round = 0; round < rounds; round++)
    again();
#pragma omp parallel for
  for (int i = 0; i < 1000; i++) {
#pragma omp critical
    turns++;
  }
  EXPECT(turns, 1000);
  for (int i = 0; i < N; i++)
    EXPECT(runs[i], 1 + rounds);
}
