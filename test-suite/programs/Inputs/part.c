#pragma omp declare target
int calls = 10;
void increment(int *value) { ++*value, calls++; }
#pragma omp end declare target

int part(int *values, int count) {
#pragma omp target teams distribute parallel for map(values[ : count])
  for (int i = 0; i < count; i++)
    values[i] += calls;
#pragma omp target
  calls++;
  return values[count - 1];
}
