// What the OpenACC tests share.
#include "../../Inputs/check.h"
#include <openacc.h>

static inline int *filled(int count, int value) {
  int *array = (int *)malloc(count * sizeof(int));
  for (int i = 0; i < count; i++)
    array[i] = value;
  return array;
}

static inline long total(const int *array, int count) {
  long sum = 0;
  for (int i = 0; i < count; i++)
    sum += array[i];
  return sum;
}

#define IS_PRESENT(array, count) acc_is_present(array, (count) * sizeof *(array))
