// RUN: %build %cc -O2 %s -o %t
// RUN: %run %report %t 2>&1 | FileCheck %s
// RUN: %run %if gpu %{not %t hidden 2>&1 | FileCheck %s --check-prefix=HIDDEN%} %else %{%t hidden%}
// CHECK: bytes_to_device 4
// HIDDEN: berth: error: {{.*}} under unified_shared_memory this GPU reaches managed memory
#include "Inputs/check.h"
#include <sys/mman.h>

#pragma omp requires unified_shared_memory

int declared = 1;
#pragma omp declare target to(declared)

int main(int argc, char **argv) {
  static int global[10];
  int local[10] = {0}, copied = 1, *on_stack = local, **heap = malloc(sizeof(int *));
  int *mapped = mmap(0, 1 << 20, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  *heap = argc > 1 ? mapped : malloc(sizeof(int));
#pragma omp target
  **heap = 5;
#pragma omp target data map(to : global) map(close, to : copied)
  {
    global[0] = 2, copied = 100;
#pragma omp target map(copied)
    on_stack[1] = mapped[1] = global[1] = global[0] + **heap + declared++ + copied;
  }
  EXPECT(local[1] + mapped[1] + global[1] + declared, 3 * 9 + 2);

  static int large[1 << 14];
  int *named = large, *allocated = omp_target_alloc(sizeof(int), 0);
  *allocated = 3;
#pragma omp target is_device_ptr(named, on_stack)
  named[0] = named[(1 << 14) - 1] = on_stack[2] = *allocated;
  EXPECT(large[0] + large[(1 << 14) - 1] + local[2], 9);
  omp_target_free(allocated, 0);

#pragma omp target map(named)
  named[1 << 13] = 4;
  EXPECT(large[1 << 13], 4);
}
