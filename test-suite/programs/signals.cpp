// A signal handler sees what the constructs so far have left, and may end the program.
// RUN: %build %cxx -O2 %s -o %t
// RUN: %run %t checkpoint
// RUN: %run %t library
// RUN: %run for run in 1 2 3; do timeout 60 %t exit || exit; done
//
// A signal that is only ignored leaves the data on the device.
// RUN: %run %moves 4000 4000 %t ignored
#define N 1000
#include "Inputs/kernels.h"
#include <signal.h>
#include <string.h>
#include <unistd.h>

static int values[N], step;

static struct Resident {
  int data[N];
  bool is_mapped;
  void map() {
#pragma omp target enter data map(alloc : data)
    is_mapped = true;
  }
  ~Resident() {
#pragma omp target exit data map(delete : data) if (is_mapped)
  }
} resident;

static void checkpoint(int) { _exit(step == 0 || values[N / 2] < step); }

static void quit(int) { exit(0); }

int main(int, char **argv) {
  resident.map();
  const bool is_ignored = !strcmp(argv[1], "ignored");
  signal(SIGALRM, is_ignored ? SIG_IGN : strcmp(argv[1], "exit") ? checkpoint : quit);
  if (!strcmp(argv[1], "library"))
    signal(SIGALRM, exit), atexit([] { checkpoint(0); });
  if (!is_ignored)
    add(values, 1), step++, ualarm(50000, 0);
  for (; !is_ignored || step < 20; step++) {
    add(values, 1);
    printf("%.0d", 0);
  }
  EXPECT(values[0], 20);
}
