// A variable that a kernel's threads must share, and Clang would copy, is an error with a remedy.
// RUN: not %host -ferror-limit=0 %s 2>&1 | FileCheck %s --implicit-check-not=error:

template <class T> void compact(T *a, int next) {
#pragma omp target parallel for shared(next)
  for (int i = 0; i < 9; i++)
    // CHECK-DAG: [[#@LINE+1]]:1: error: Clang would give each team or thread its own 'next', which they share; give the target construct map(to: next)
#pragma omp atomic capture
    a[i] = next++;
}
template void compact(int *, int);

void refused(int *a, int next, int size) {
  int counts[2] = {};
#pragma omp target firstprivate(counts)
#pragma omp teams distribute
  for (int i = 0; i < 9; i++)
    // CHECK-DAG: [[#@LINE+1]]:1: error: {{.*}} its own 'counts'
#pragma omp atomic capture
    a[i] = counts[0]++;

#pragma omp target parallel
  {
#pragma omp single
    // CHECK-DAG: [[#@LINE+1]]:5: error: {{.*}} its own 'size'
    size = a[0];
#pragma omp critical
    // CHECK-DAG: [[#@LINE+1]]:7: error: {{.*}} its own 'next'
    a[next++] = 1;
#pragma omp for
    for (int i = 0; i < size; i++)
      a[i]++;
  }
}

void accepted(int *a, int next, int own, int unread, int i) {
#pragma omp target teams distribute parallel for map(to : next) firstprivate(own)
  for (i = 0; i < 9; i++) {
#pragma omp atomic capture
    a[i] = next++;
#pragma omp atomic capture
    a[i] = own++;
#pragma omp atomic
    unread++;
  }

#pragma omp target teams num_teams(1)
#pragma omp parallel for
  for (i = 0; i < 9; i++)
#pragma omp atomic capture
    a[i] = next++;

#pragma omp target parallel
  {
#pragma omp single
    for (i = 0; i < 9; i++)
      a[i] = 0;
#pragma omp for
    for (i = 0; i < 9; i++)
      a[i]++;
  }
}
