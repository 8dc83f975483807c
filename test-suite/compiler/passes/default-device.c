// A rank gets a default device of its own, unless the program names a device.
// RUN: %host %s | FileCheck %s --implicit-check-not=__berth_names_devices
// RUN: for choice in CLAUSE ROUTINE SETTER CUDA; do %host -D$choice %s | grep 'call .*__berth_names_devices' || exit; done
#include <omp.h>

int cudaFree(void *);

// CHECK-LABEL: define {{.*}}@asks
// CHECK: call {{.*}}@__berth_default_device
void *asks(int *a) {
#pragma omp target update to(a[ : 1])
#pragma omp target update to(a[ : 1]) device(omp_get_default_device())
#if defined(CLAUSE)
#pragma omp target update to(a[ : 1]) device(0)
#elif defined(ROUTINE)
  omp_target_free(a, *a);
#elif defined(SETTER)
  omp_set_default_device(0);
#elif defined(CUDA)
  cudaFree(a);
#endif
  return omp_target_alloc(8, omp_get_default_device());
}
