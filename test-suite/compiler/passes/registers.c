// Only a kernel with one team may take all the registers that it can use.
// REQUIRES: llvm22
// RUN: %device %s | FileCheck %s

// CHECK-LABEL: .entry {{.*}}_one_team_
// CHECK: .maxnreg 255
void one_team(int *a) {
#pragma omp target parallel
  a[0] = 1;
}

// CHECK-LABEL: .entry {{.*}}_some_teams_
// CHECK-NOT: .maxnreg
void some_teams(int *a, int n) {
#pragma omp target teams num_teams(n)
#pragma omp parallel
  a[0] = 1;
}
