// What Clang would accept and then ignore is an error at its line, with a remedy.
// RUN: not %host -fopenmp-version=52 -ferror-limit=0 %s 2>&1 | FileCheck %s
// RUN: not %device -fopenmp-version=52 -DFOR_GPU %s 2>&1 | FileCheck %s --check-prefix=GPU

#ifdef FOR_GPU
void strict() {
  // GPU: [[#@LINE+1]]:1: error: Clang drops the 'strict' of num_threads on a GPU; leave it out
#pragma omp target parallel num_threads(strict : 4)
  ;
}
#else
struct Rows {
  int count, **rows;
};
// CHECK: [[#@LINE+1]]:1: error: Clang ignores an iterator in a mapper; put it in the map clause
#pragma omp declare mapper(Rows all) map(iterator(i = 0 : all.count), tofrom : all.rows[i][ : 1])

int of_team;
// CHECK: [[#@LINE+1]]:1: error: Clang ignores 'groupprivate'
#pragma omp groupprivate(of_team)

void clauses(int *a, int n, int last) {
  // CHECK: [[#@LINE+1]]:1: error: {{.*}}a section of a pointer needs a length
#pragma omp target update to(a[1 ::2])
  // CHECK: [[#@LINE+1]]:1: error: Clang ignores the argument of 'nowait'
#pragma omp target update to(a[ : n]) nowait(n)
  // CHECK: [[#@LINE+1]]:1: error: Clang ignores a self map
#pragma omp target enter data map(self, to : a[ : n])
  // CHECK: [[#@LINE+1]]:1: error: Clang {{.*}} lastprivate(conditional:){{ on 'distribute'|; name Clang 22}}
#pragma omp target teams distribute parallel for lastprivate(conditional : last)
  for (int i = 0; i < n; i++)
    last = i;
  // CHECK: [[#@LINE+1]]:{{.*}} error: {{.*}} Berth cannot correct an attribute; write it as '#pragma omp'
  [[omp::directive(target update to(a[0 : n : 2]))]];
}

void metadirectives(int n) {
#pragma omp target
  // CHECK: [[#@LINE+1]]:1: error: a variant with 'teams' cannot depend on {{.*}} a variable; move the 'target'
#pragma omp metadirective when(user = {condition(n > 1)} : teams)
  ;
#pragma omp metadirective when(user = {condition(n > 1)} : parallel)
  {
    // CHECK: [[#@LINE+1]]:16: error: each variant of the directive would have its own copy of this static
    static int calls;
  }
  // CHECK: [[#@LINE+1]]:1: error: 'colour' is no selector of a device
#pragma omp metadirective when(device = {colour(red)} : parallel)
  ;
}
#endif
