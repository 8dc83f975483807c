// No pin outlives its pages, whoever replaces them.
// DEFINE: %{plain} = clang -O2 -fPIC %S/Inputs/pages.c
// RUN: %build %{plain} -c -o %t.o && %cc -O2 %s %t.o -o %t
// RUN: %run for how in object advise overlay move syscall; do %report %t $how 2>&1 | FileCheck %s --check-prefix=ENDED || exit; done
// RUN: %build %{plain} -shared -o %t.advising.so && %{plain} -DFREES -shared -o %t.freeing.so
// RUN: %run %report %t open %t.advising.so 2>&1 | FileCheck %s --check-prefix=ENDED
// RUN: %run %report %t deep %t.freeing.so 2>&1 | FileCheck %s --check-prefix=ENDED
// ENDED: bytes_staged 16777216
// ENDED: peak_pinned_bytes 4194304
//
// Advice that changes no page, and a library that can do no harm, leave arrays pinned.
// RUN: %run %report %t harmless 2>&1 | FileCheck %s --check-prefix=KEPT
// KEPT: bytes_staged 0
//
// RUN: %build %{plain} -shared -o %t.so -Wl,-soname,%basename_t.tmp.so
// RUN: %build %cc -O2 %s %t.so -Wl,-rpath,'$ORIGIN' -o %t.linked
// RUN: %run %report %t.linked object 2>&1 | grep 'peak_pinned_bytes  *0'
#define _GNU_SOURCE
#define N (1 << 20)
#include "Inputs/kernels.h"
#include <dlfcn.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { BYTES = N * sizeof(int), ACCESS = PROT_READ | PROT_WRITE, OWN = MAP_PRIVATE | MAP_ANONYMOUS };
void renew(void **block, size_t bytes);

static void round_trip(int *a, int value) {
  for (int i = 0; i < N; i++)
    a[i] = value;
  add(a, 1);
  for (int i = 0; i < N; i++)
    EXPECT(a[i], value + 1);
}

int main(int argc, char **argv) {
  void *a = aligned_alloc(4096, BYTES);
  const char *how = argv[1];
  round_trip(a, 1);
  for (int round = 2; round < 4; round++) {
    if (argc > 2) {
      void *library = dlopen(argv[2], RTLD_NOW | (strcmp(how, "deep") ? 0 : RTLD_DEEPBIND));
      ((typeof(renew) *)dlsym(library, "renew"))(&a, BYTES);
    } else if (!strcmp(how, "object")) {
      renew(&a, BYTES);
    } else if (!strcmp(how, "advise")) {
      madvise((char *)a + BYTES / 2, 1, MADV_DONTNEED);
    } else if (!strcmp(how, "overlay")) {
      mmap(a, BYTES, ACCESS, OWN | MAP_FIXED, -1, 0);
    } else if (!strcmp(how, "move")) {
      mremap(mmap(0, BYTES, ACCESS, OWN, -1, 0), BYTES, BYTES, MREMAP_MAYMOVE | MREMAP_FIXED, a);
    } else if (!strcmp(how, "syscall")) {
      syscall(SYS_madvise, a, BYTES, MADV_DONTNEED);
    } else {
      madvise(a, BYTES, MADV_HUGEPAGE);
      dlopen("libm.so.6", RTLD_NOW);
    }
    round_trip(a, round);
  }
}
