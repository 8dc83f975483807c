// The driver's own calls, on an interop object's stream, between tasks that depend on them.
// RUN: %build %cc -O2 %s -o %t
// RUN: %run %t | FileCheck %s --check-prefix=%if nvidia %{GPU%} %else %{CPU%}
// CPU: no foreign runtime
// GPU: cuda_driver nvidia targetsync CUstream
#include "Inputs/check.h"
#include <dlfcn.h>

enum { N = 1 << 22 };

static void describe(omp_interop_t object) {
  int status;
  EXPECT(omp_get_interop_int(object, omp_ipr_fr_id, &status), omp_ifr_cuda_driver);
  EXPECT(status, omp_irc_success);
  EXPECT(omp_get_interop_int(object, omp_ipr_device_num, NULL), omp_get_default_device());
  EXPECT(omp_get_interop_int(object, omp_ipr_targetsync, &status), 0);
  EXPECT(status, omp_irc_type_ptr);
  omp_get_interop_ptr(object, omp_ipr_first - 1, &status);
  EXPECT(status, omp_irc_out_of_range);
  printf("%s %s %s %s\n", omp_get_interop_str(object, omp_ipr_fr_name, NULL),
         omp_get_interop_str(object, omp_ipr_vendor_name, NULL),
         omp_get_interop_name(object, omp_ipr_targetsync),
         omp_get_interop_type_desc(object, omp_ipr_targetsync));
}

static void fill(omp_interop_t object, int *on_device, int count, int value) {
  if (object == omp_interop_none) {
    int status;
    omp_get_interop_int(object, omp_ipr_fr_id, &status);
    EXPECT(status, omp_irc_empty);
    puts("no foreign runtime");
#pragma omp target is_device_ptr(on_device)
    for (int i = 0; i < count; i++)
      on_device[i] = value;
    return;
  }
  describe(object);
  void *driver = dlopen("libcuda.so.1", RTLD_NOW);
  int (*enter)(void *) = dlsym(driver, "cuCtxSetCurrent");
  int (*set)(int *, int, size_t, void *) = dlsym(driver, "cuMemsetD32Async");
  EXPECT(enter(omp_get_interop_ptr(object, omp_ipr_device_context, NULL)), 0);
  EXPECT(set(on_device, value, count, omp_get_interop_ptr(object, omp_ipr_targetsync, NULL)), 0);
}

int main(void) {
  int *a = malloc(N * sizeof(int));
  omp_interop_t object;
#pragma omp target data map(from : a[ : N])
  {
#pragma omp target teams distribute parallel for nowait depend(out : a[0])
    for (int i = 0; i < N; i++)
      a[i] = 1;
#pragma omp interop init(targetsync : object) depend(inout : a[0])
#pragma omp target data use_device_ptr(a)
    fill(object, a, N / 2, 5);
#pragma omp interop use(object) depend(inout : a[0])
#pragma omp target teams distribute parallel for nowait depend(inout : a[0])
    for (int i = 0; i < N; i++)
      a[i] *= 2;
#pragma omp interop destroy(object) depend(inout : a[0])
  }
  EXPECT(object, omp_interop_none);
  for (int i = 0; i < N; i++)
    EXPECT(a[i], i < N / 2 ? 10 : 2);
}
