#include <stdio.h>
#include <stdlib.h>

/* Prints a sum in which each element's place counts. */
#define SHOW(array, count)                                                                         \
  do {                                                                                             \
    double sum_ = 0;                                                                               \
    for (long at_ = 0; at_ < (long)(count); at_++)                                                 \
      sum_ += (double)(array)[at_] * (double)(at_ % 17 + 1);                                       \
    printf("line %d: %.17g\n", __LINE__, sum_);                                                    \
  } while (0)

#define SHOW_NUMBER(number) printf("line %d: %.17g\n", __LINE__, (double)(number))

static inline double *numbers(long count, int seed) {
  double *all = (double *)malloc(count * sizeof *all);
  for (long i = 0; i < count; i++)
    all[i] = (double)((i * 7 + seed) % 23);
  return all;
}
