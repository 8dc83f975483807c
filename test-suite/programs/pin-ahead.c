// Once a device is up, an array that will reach a transfer is touched and pinned before its first copy.
// RUN: %build %cc -O2 %s -o %t
// RUN: %run %t 600 | grep -x 'touched 1 0'
// RUN: %run env BERTH_DISABLE=pin-ahead %t 3 | grep -x 'touched 0 0'
//
// The program may never use such arrays, so they get only an eighth of the budget.
// RUN: %run env BERTH_PIN_LIMIT=64M %t 3 | grep -x 'touched 0 0'
//
// So is one that the compiler cannot follow, once its copy back is put off.
// RUN: %run %t 600 | grep -x 'unseen 7'
#include "Inputs/check.h"
#include <sys/mman.h>
#include <unistd.h>

enum { N = 5 << 20, PAGE = 4096 };

static int is_touched(int *array) {
  unsigned char state;
  return mincore((void *)((size_t)&array[N / 2] / PAGE * PAGE), PAGE, &state) == 0 && state & 1;
}

int main(int count, char **words) {
#pragma omp target
  ;
  int *moved = malloc(N * sizeof(int)), *kept = malloc(N * sizeof(int));
  for (int tenths = atoi(words[1]); tenths > 0 && !is_touched(moved); tenths--)
    usleep(100000);
  printf("touched %d %d\n", is_touched(moved), is_touched(kept));
#pragma omp target map(moved[ : N])
  moved[N - 1] = 7;
  EXPECT(moved[N - 1], 7);

  void *(*volatile unseen_calloc)(size_t, size_t) = calloc;
  int *unseen = unseen_calloc(N, sizeof(int));
  for (int step = 0; step < 7; step++)
#pragma omp target teams distribute parallel for map(unseen[ : N])
    for (int i = 0; i < 100; i++)
      unseen[N / 2 + i]++;
  printf("unseen %d\n", unseen[N / 2 + 99]);

  // An array may be filled, copied, moved or freed at any point of that.
  for (int round = 0; round < 12; round++) {
    int *array = calloc(N, sizeof(int));
    usleep(round * round * 40);
    array[N / 2] = round;
    if (round % 3 == 1)
      array = realloc(array, 2L * N * sizeof(int));
    if (round % 3 != 2) {
#pragma omp target map(array[ : N])
      array[N - 1] += array[N / 2];
      EXPECT(array[N - 1], round);
    }
    free(array);
  }
}
