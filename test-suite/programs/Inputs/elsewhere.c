#pragma omp declare target
int sum_in_parallel(const int *values, int count) {
  int sum = 0;
#pragma omp parallel for reduction(+ : sum)
  for (int i = 0; i < count; i++)
    sum += values[i];
  return sum;
}
#pragma omp end declare target
