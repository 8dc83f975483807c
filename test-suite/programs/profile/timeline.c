// The timeline has each copy, kernel and wait with its line, and accounts for every byte that moved.
// RUN: %build %cc -O2 %s -o %t
// RUN: %run env BERTH_REPORT=%t.json BERTH_DISABLE=pin-ahead berth profile -o %t.html -- %t 2>%t.printed
// RUN: %run %events %t.trace.json %t.json | FileCheck %s -DOn=%kind
// RUN: %run FileCheck %s --check-prefix=PAGE --input-file %t.html
// RUN: %run env BERTH_REPORT=%t.json BERTH_DISABLE=keep,pin berth profile -o %t.html -- %t
// RUN: %run %events %t.trace.json %t.json | FileCheck %s --check-prefix=EAGER
#include "../Inputs/check.h"
#include <sys/mman.h>

enum { N = 5 << 20, STEPS = 3 };

// It is not optimised, so it has no checks.
__attribute__((optnone, noinline)) static void unseen(int *array) { EXPECT(array[N - 1] > 0, 1); }

int main(void) {
  int *a = calloc(N, sizeof(int)), x[4] = {1}, y[8] = {2};
  int *b = mmap(0, N * sizeof(int), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  for (int step = 0; step < STEPS; step++) {
    // CHECK-DAG: [[On]] {{.*}}0 | main:[[#@LINE+5]] | {{.*}}block=[{{.*}} grid=[{{.*}} variant={{.+}} events
    // CHECK-DAG: [[On]] {{.*}}0 | upload a[0:N] at {{.*}}timeline.c:[[#@LINE+4]] | {{.*}}memory=pinned | {{.*}} 62914560 bytes
    // CHECK-DAG: Host | pin a[0:N] at {{.*}}timeline.c:[[#@LINE+3]] | {{.*}} 1 events
    // EAGER-DAG: download a[0:N] at {{.*}}timeline.c:[[#@LINE+2]] | {{[^ ]+ at=[^=]+}} memory=staged | {{.*}} 62914560 bytes
    // PAGE-DAG: timeline.c:[[#@LINE+1]]</code>: 'a[0:N]' is uploaded again</h3><p class="quiet">40.0 MiB in
#pragma omp target teams distribute parallel for map(a[0:N])
    for (int i = 0; i < N; i++)
      a[i]++;
    // CHECK-DAG: download a[0:N] {{.*}} forced_by={{.*}}timeline.c:[[#@LINE+3]] memory=pinned | {{.*}} 62914560 bytes
    // CHECK-DAG: Host | wait for a[0:N] at {{.*}}timeline.c:[[#@LINE+2]] | {{.*}} 3 events
    // PAGE-DAG: timeline.c:[[#@LINE+1]]</code>: this line brings 'a[0:N]' back to the host again
    unseen(a);
  }
  // CHECK-DAG: upload b[0:N] at {{.*}}timeline.c:[[#@LINE+5]] | {{.*}}memory=staged | {{.*}} 20971520 bytes
  // CHECK-DAG: Host | stage b[0:N] at
  // CHECK-DAG: upload x at {{.*}} 1 events, 16 bytes
  // CHECK-DAG: upload y at {{.*}} 1 events, 32 bytes
  // PAGE-DAG: timeline.c:[[#@LINE+1]]</code>: 'b[0:N]' is staged
#pragma omp target teams distribute parallel for map(b[0:N]) map(to : x, y)
  for (int i = 0; i < N; i++)
    b[i] += x[i % 4] + y[i % 8] + 1;
  unseen(b);
  EXPECT(a[7] + b[0], STEPS + 4);
}
