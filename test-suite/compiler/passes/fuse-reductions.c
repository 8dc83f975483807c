// RUN: %device %s %remarks | FileCheck %s
// RUN: %device %s --berth-disable=fuse-reductions %remarks | not grep 'one reduction'

#define FOR for (int i = 0; i < n; i++)

// CHECK: combined:{{.*}} one reduction covers all threads and teams
void combined(int *a, int n, int sum, int most) {
#pragma omp target teams distribute parallel for reduction(+ : sum) reduction(max : most)
  FOR sum += a[i], most = a[i] > most ? a[i] : most;
}

// CHECK: other_operator:{{.*}} stay apart, because they differ
void other_operator(int n, int x) {
#pragma omp target teams reduction(max : x)
#pragma omp distribute parallel for reduction(+ : x)
  FOR x++;
}

// CHECK: operators_swapped:{{.*}} stay apart, because they differ
void operators_swapped(int n, int x, int y) {
#pragma omp target teams reduction(+ : x) reduction(* : y)
#pragma omp distribute parallel for reduction(+ : y) reduction(* : x)
  FOR x *= 2, y++;
}

// CHECK: result_is_read:{{.*}} stay apart, because the team's copy is used outside
void result_is_read(int *a, int n, int x) {
#pragma omp target teams reduction(+ : x)
#pragma omp parallel
  {
#pragma omp for reduction(+ : x)
    FOR x++;
    a[0] = x;
  }
}

// CHECK: team_adds_too:{{.*}} stay apart, because the team runs
void team_adds_too(int n, int x) {
#pragma omp target teams distribute reduction(+ : x)
  FOR {
    x++;
#pragma omp parallel for reduction(+ : x)
    FOR x++;
  }
}
