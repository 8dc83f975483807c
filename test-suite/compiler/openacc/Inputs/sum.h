#define COUNT 100

static int sum_of(const int *values) {
  int i, sum = 0;
#pragma acc parallel loop copyin(values[ : COUNT]) \
    reduction(+ : sum)
  for (i = 0; i < COUNT; i++)
    sum += values[i];
  return sum;
}
