// A library's constructor may offload and start threads, while another thread offloads and whatever stands
// in front of dlopen. The program's definition of a library's function is the one that runs.
// RUN: %build %cc -O2 -DLIBRARY -fPIC -shared %s -o %t.so
// RUN: %build clang -DSHIM -fPIC -shared %s -o %t.shim.so
// RUN: %build %cc -O2 -rdynamic %s -o %t
// RUN: %run timeout 60 %t %t.so
// RUN: %run timeout 60 env LD_PRELOAD=%t.shim.so %t %t.so
#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>

#ifdef SHIM
void *dlopen(const char *path, int mode) {
  void *volatile file = ((typeof(dlopen) *)dlsym(RTLD_NEXT, "dlopen"))(path, mode);
  return file;
}
#else
#define N AT_SIZE(100000, 64)
#include "Inputs/kernels.h"

extern int answer;

#ifdef LIBRARY
__attribute__((noinline)) int choose(const int *values) { return values[0]; }

static void *nested(void *depth) {
  pthread_t thread;
  if (depth)
    pthread_create(&thread, 0, nested, 0), pthread_join(thread, 0);
  return 0;
}

__attribute__((constructor(1000))) static void start(void) {
  int *values = zeros();
  number(values);
  answer = choose(values);
  nested(values);
  free(values);
}

#else
int answer;
static _Atomic int steps, is_done;

int choose(const int *values) { return values[7]; }

static void *offload(void *values) {
  for (; !is_done; steps++)
    add(values, 1);
  return 0;
}

int main(int argc, char **argv) {
  pthread_t other;
  int *values = zeros();
  pthread_create(&other, 0, offload, values);
  for (int round = 0; round < 5; round++) {
    for (const int before = steps; steps < before + 6;) {
    }
    answer = 0;
    dlclose(dlopen(argv[1], RTLD_NOW));
    EXPECT(answer, 7);
  }
  is_done = 1;
  pthread_join(other, 0);
  EXPECT(values[0], steps);
}
#endif
#endif
