// One host thread drives each device while another runs a parallel region on the host.
// RUN: %build %cc -O2 %s -o %t
// RUN: %run env BERTH_CPU_DEVICES=3 %t | FileCheck %s --check-prefix=%kind
// CPU: 3 devices
// GPU: {{[1-9]}} devices
#include "Inputs/check.h"

enum { SHARE = 10000 };

#pragma omp declare target
int launches;
#pragma omp end declare target

int main(void) {
  int devices = omp_get_num_devices(), *ran_on = malloc((devices + 1) * SHARE * sizeof(int));
  omp_set_max_active_levels(2);
#pragma omp parallel num_threads(devices + 1)
  {
    int me = omp_get_thread_num(), *mine = ran_on + me * SHARE;
    for (int round = 0; round <= me; round++) {
#pragma omp target parallel for if (target : me < devices) device(me) map(from : mine[ : SHARE]) num_threads(2)
      for (int i = 0; i < SHARE; i++) {
        mine[i] = 10 * omp_get_device_num() + omp_get_num_threads();
        if (i == 0 && !omp_is_initial_device())
          launches++;
      }
    }
  }
  for (int i = 0; i < (devices + 1) * SHARE; i++)
    EXPECT(ran_on[i], 10 * (i / SHARE) + 2);
  for (int device = 0; device < devices; device++) {
    omp_set_default_device(device);
#pragma omp target update from(launches)
    EXPECT(launches, device + 1);
  }
  printf("%d devices\n", devices);
}
