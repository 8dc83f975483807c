// Device code in an archive, for several GPUs, and in a library that is linked or loaded.
// RUN: %build %cc -O2 -c %S/Inputs/part.c -o %t.o %if gpu %{--offload-arch=sm_75,sm_80%}
// RUN: %build rm -f %t.a && llvm-ar rcs %t.a %t.o
// RUN: %build %cc -O2 -DARCHIVE %s %t.a -o %t.archive %if gpu %{--offload-arch=sm_75,sm_80%}
// RUN: %build %cc -O2 -fPIC -shared %S/Inputs/part.c -o libpart.so
// RUN: %build %cc -O2 -DLINKED %s -L. -lpart -Wl,-rpath,'$ORIGIN/..' -o %t.linked
// RUN: %build %cc -O2 %s -o %t.loads
// RUN: %build clang %libomp -O2 %s -o %t.plain
// RUN: %run %t.archive && %t.linked && %t.loads && %t.plain
#include "Inputs/check.h"
#include <dlfcn.h>

int part(int *values, int count);

#pragma omp declare target
extern int calls;
void increment(int *value);
#pragma omp end declare target

int main(void) {
  int values[1 << 17] = {0}, count = 1 << 17;
#if defined ARCHIVE
  // Only the other file shows that this kernel writes its array.
#pragma omp target map(values)
  increment(&values[count - 1]);
  EXPECT(part(values, count), 12);
#pragma omp target update from(calls)
  EXPECT(calls, 12);
#elif defined LINKED
#pragma omp target data map(values)
  part(values, count);
  EXPECT(values[0], 10);
#else
  // The library's device variables start afresh each time.
  for (int round = 1; round <= 3; round++) {
    void *library = dlopen("./libpart.so", RTLD_NOW);
    EXPECT(((int (*)(int *, int))dlsym(library, "part"))(values, count), 11 * round - 1);
    dlclose(library);
#pragma omp target map(values)
    values[count - 1]++;
  }
#endif
}
