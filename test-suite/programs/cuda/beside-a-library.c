// A CUDA library meets no pin and no pool of Berth's, and may reset the GPU.
// REQUIRES: nvidia
// RUN: %build %stock -O2 -fPIC -shared %S/Inputs/library.cu -L%cuda/lib -L%cuda/lib64 -lcudart_static -s -o %t.so -Wl,-soname,%basename_t.tmp.so
// RUN: %build %cc -O2 %s %t.so -Wl,-rpath,'$ORIGIN' -o %t
// RUN: %run for case in copy lock pool reset released; do %t $case || exit; done
// RUN: %run not %t lost 2>&1 | FileCheck %s
// CHECK: berth: error: {{.*}}the GPU was reset while it held mapped or allocated data
#define N (16 << 20)
#include "../Inputs/kernels.h"
#include <string.h>

int last_of_download(int *, size_t), lock(void *, size_t), allocate(size_t), reset(void);
size_t free_bytes(void);

int main(int argc, char **argv) {
  int *a = zeros();
  add(a, 1);
  if (!strcmp(argv[1], "copy")) {
    EXPECT(last_of_download(a, N), 9);
  } else if (!strcmp(argv[1], "lock")) {
    EXPECT(lock(a, N * sizeof *a), 0);
  } else if (!strcmp(argv[1], "pool")) {
    const size_t before = free_bytes();
    omp_target_free(omp_target_alloc(before / 5, 0), 0);
    EXPECT(allocate(before / 10 * 9), 0);
  } else if (!strcmp(argv[1], "reset")) {
    EXPECT(reset(), 0);
    add(a, 1);
    EXPECT(total(a), 2 * N);
    EXPECT(reset(), 0);
  } else {
    void *block = omp_target_alloc(100, 0);
#pragma omp target enter data map(to : a[ : N])
    EXPECT(reset(), 0);
#pragma omp target update from(a[ : N]) if (!strcmp(argv[1], "lost"))
#pragma omp target exit data map(delete : a[ : N])
    omp_target_free(block, 0);
  }
  free(a);
}
