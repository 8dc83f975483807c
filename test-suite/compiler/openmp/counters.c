// A counter has its last value with no device too, and is mapped back only where it is read.
// RUN: berth-cc -O2 -fopenmp-simd -Wno-pass-failed %s -o %t && %t
// RUN: %host -O0 -Wno-pass-failed %s | FileCheck %s

// A map type of 547 is `tofrom`, and one of 800 is a value.
// CHECK: @.offload_maptypes{{.*}} [i64 800, i64 800, i64 544
// CHECK: @.offload_maptypes{{.*}} [i64 800, i64 800, i64 544
void unread(int *cells, int n) {
  int i;
#pragma omp target simd
  for (i = 0; i < n; i++)
    cells[i] = i;
#pragma omp target teams loop
  for (i = 0; i < n; i += 2)
    cells[i]++;
}

int main(int count, char **words) {
  int i, j;
#pragma omp simd collapse(2)
  for (i = 0; i < 9 + count; i++)
    for (j = i; j < 3 * i + 4; j += 3)
      ;
  return j != 33;
}
