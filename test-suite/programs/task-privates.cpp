// A nowait construct that starts late has the values that its firstprivate objects had when it was met.
// RUN: %build %cxx -O0 %s -o %t.0 && %cxx -O2 %s -o %t.2
// RUN: %run %t.0 && %t.2
#include "Inputs/check.h"

static int out[4];

static void start(int *gate, int value) {
  struct {
    char letter;
    int value;
  } pair = {'a', value};
  int list[3] = {0, 0, value};
  int *target = out;
  auto store = [=] { target[2] = value; };
#pragma omp target firstprivate(pair, list, store) nowait depend(in : *gate)
  {
    target[0] = pair.value;
    target[1] = list[2];
    store();
  }
  pair.value = list[2] = -1;
}

int main() {
  int gate = 0;
  omp_event_handle_t opened;
#pragma omp target data map(out)
#pragma omp parallel num_threads(2) private(opened)
#pragma omp single
  {
#pragma omp task detach(opened) depend(out : gate)
    gate = 1;
    start(&gate, 7);
    omp_fulfill_event(opened);
#pragma omp taskwait
  }
  EXPECT(out[0] * 100 + out[1] * 10 + out[2], 777);
}
