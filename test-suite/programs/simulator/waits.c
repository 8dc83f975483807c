// Threads that wait for each other get on, with or without the report, and kernels ignore the host's floating-point mode.
// RUN: %build %cc -O2 %s -lm -o %t && %cc -O0 %s -lm -o %t.debug
// RUN: %run for program in %t %t.debug; do $program && %report $program || exit; done
#define _GNU_SOURCE
#include "../Inputs/check.h"
#include <fenv.h>

static void hand_over(void) {
  int is_ready = 0, sent = 0, received = 0;
#pragma omp target parallel num_threads(64) map(is_ready, sent, received)
  if (omp_get_thread_num() == 32) {
    sent = 42;
#pragma omp flush
    is_ready = 1;
#pragma omp flush
  } else if (omp_get_thread_num() == 0) {
    while (!is_ready) {
#pragma omp flush
    }
    received = sent;
  }
  EXPECT(received, 42);
}

static void long_under_lock(void) {
  int counts[300] = {0};
#pragma omp target teams num_teams(1) map(counts)
  {
    omp_lock_t lock;
    omp_init_lock(&lock);
#pragma omp parallel for
    for (int i = 0; i < 32; i++) {
      omp_set_lock(&lock);
      for (int j = 0; j < 300; j++)
        counts[j]++;
      omp_unset_lock(&lock);
    }
  }
  EXPECT(counts[0] + counts[299], 64);
}

static void under_host_traps(double zero) {
  double quotient;
  feenableexcept(FE_DIVBYZERO);
#pragma omp target map(from : quotient)
  quotient = 1 / zero;
  EXPECT(quotient > 1e308, 1);
}

int main(int argc, char **argv) {
  hand_over();
  long_under_lock();
  under_host_traps(argc - 1);
}
