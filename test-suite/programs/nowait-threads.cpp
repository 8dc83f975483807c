// nowait constructs, deferred or not, work while other threads start and after those have ended.
// RUN: %build %cxx -O2 %s -o %t -s && %cxx -O0 %s -o %t.eager -s
// RUN: %run timeout 60 %t && timeout 60 %t.eager
#define N 1000
#include "Inputs/kernels.h"
#include <thread>
#include <vector>

static void work() {
  int *a = zeros();
  for (int step = 0; step < 3; step++) {
#pragma omp taskgroup
    {
#pragma omp target teams distribute parallel for map(a[ : N]) nowait
      for (int i = 0; i < N; i++)
        a[i]++;
    }
#pragma omp parallel num_threads(2)
    EXPECT(a[N - 1], step + 1);
  }
  free(a);
}

int main() {
  work();
  std::vector<std::thread> threads;
  for (int count = 0; count < 6; count++)
    threads.emplace_back(work);
  for (std::thread &thread : threads)
    thread.join();
  work();
}
