// OpenACC and lifted loops are on the timeline too, with their packed rows.
// REQUIRES: llvm22
// RUN: %build %acc -O2 %s -o %t.acc
// RUN: %run env BERTH_REPORT=%t.json berth profile -o %t.html -- %t.acc
// RUN: %run %events %t.trace.json %t.json | FileCheck %s --check-prefix=ACC
// RUN: %build %cc -O2 --berth-auto %s -o %t.lifted
// RUN: %run env BERTH_AUTO=always berth profile -o %t.html -- %t.lifted
// RUN: %run %events %t.trace.json | FileCheck %s --check-prefix=LIFTED
#include "../Inputs/check.h"

enum { ROWS = 50, COLUMNS = 100 };

int main(void) {
  int **a = malloc(ROWS * sizeof *a);
  for (int row = 0; row < ROWS; row++)
    a[row] = calloc(COLUMNS, sizeof(int));
#ifdef _OPENACC
  // ACC-DAG: | main:[[#@LINE+3]] | {{.*}}variant=
  // ACC-DAG: | upload a{{.*}} at {{.*}}languages.c:[[#@LINE+2]] |
  // ACC-DAG: | download a{{.*}} at {{.*}}languages.c:[[#@LINE+1]] | {{.*}} 20000 bytes
#pragma acc parallel loop copy(a[0:ROWS][0:COLUMNS])
#else
  // LIFTED-DAG: | main:[[#@LINE+3]] | {{.*}}variant=
  // LIFTED-DAG: | upload a[] at main:[[#@LINE+2]] | {{.*}} 20{{[0-9][0-9][0-9]}} bytes
  // LIFTED-DAG: | download a[] at main:[[#@LINE+1]] | {{.*}}forced_by={{.*}}languages.c:
#pragma omp parallel for
#endif
  for (int row = 0; row < ROWS; row++)
    for (int column = 0; column < COLUMNS; column++)
      a[row][column] += row + column;
  EXPECT(a[9][7], 16);
}
