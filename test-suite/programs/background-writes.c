// A lifted loop's copy back undoes nothing that has arrived meanwhile, however the sender is linked.
// RUN: %build clang -O2 -DSENDER -c %s -o %t.o
// RUN: %build %cc -O2 --berth-auto %s %t.o -o %t
// RUN: %run env OMP_NUM_THREADS=2 BERTH_AUTO=always %report %t 2>&1 | FileCheck %s
// RUN: %build %cc -O2 --berth-auto -DBY_SIGNAL %s -o %t.signal
// RUN: %run env OMP_NUM_THREADS=2 BERTH_AUTO=always %report %t.signal 2>&1 | FileCheck %s
// CHECK: 1 0 0 main:
#define _GNU_SOURCE
int MPI_Irecv(void *, int, int, int, int, int, int *);

#ifdef SENDER
#include <sched.h>
#include <sys/syscall.h>
#include <time.h>

// It stands for a network card, which the C library knows nothing of.
static int card(void *buffer) {
  long call = SYS_nanosleep;
  const struct timespec delay = {0, 100000000};
  __asm__ volatile("syscall" : "+a"(call) : "D"(&delay), "S"(0), "m"(delay) : "rcx", "r11");
  return *(volatile int *)buffer = 7;
}

int MPI_Irecv(void *buffer, int count, int type, int from, int tag, int all, int *request) {
  static _Alignas(16) char stack[4096];
  return clone(card, stack + sizeof stack, CLONE_VM, buffer) < 0;
}
#else
#include "Inputs/check.h"
#include <signal.h>
#include <unistd.h>

static int *halo;

static void arrive(int signal) { *halo = 7; }

int main(int argc, char **argv) {
  int n = 256 * argc, *grid = calloc(n * n, sizeof *grid), request;
#pragma omp target
  ;
  halo = grid + 5 * n;
#ifdef BY_SIGNAL
  signal(SIGALRM, arrive), ualarm(100000, 0);
#else
  MPI_Irecv(halo, 1, 0, 0, 0, 0, &request);
#endif
#pragma omp parallel for collapse(2)
  for (int row = 1; row < n - 1; row++)
    for (int column = 1; column < n - 1; column++)
      grid[row * n + column] = row + column;
  for (const double start = omp_get_wtime(); omp_get_wtime() < start + 0.3;) {
  }
  for (int tries = 0; tries < 500 && !*(volatile int *)halo; tries++)
    usleep(10000);
  EXPECT(halo[0] + halo[1], 7 + 6);
}
#endif
