#include <stdio.h>

static int numbers[1000];

int main(void) {
  long sum = 0;
#pragma omp parallel for reduction(+ : sum)
  for (int i = 0; i < 1000; i++)
    sum += numbers[i] = i;
  printf("%ld\n", sum + numbers[0]);
}
