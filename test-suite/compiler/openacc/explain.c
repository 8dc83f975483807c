// RUN: berth explain -fopenacc %s | FileCheck %s
// RUN: %acc %s %remarks | FileCheck %s --check-prefix=REMARK
float a[1 << 20], b[1 << 20];

// CHECK: kernel work:
// CHECK-DAG: a: read-only; on the read-only path; pinned{{$}}
// CHECK-DAG: b: written; in global memory; pinned{{$}}
// CHECK: OpenACC directives
void work(int n) {
  // CHECK-NEXT: explain.c:[[#@LINE+2]]:1: missed: Berth chooses the numbers {{.*}} [AccSizes]
  // CHECK-NEXT: explain.c:[[#@LINE+2]]:3: this loop runs in parallel on gangs and their threads [AccLoop]
#pragma acc parallel loop num_gangs(4) copyin(a) copy(b)
  for (int i = 0; i < n; i++) {
    // CHECK-NEXT: explain.c:[[#@LINE+1]]:1: missed: 'cache' is a hint{{.*}} [AccCache]
#pragma acc cache(a[i : 1])
    b[i] = a[i];
  }
  // CHECK-NEXT: explain.c:[[#@LINE+3]]:3: missed: this loop runs in order, because {{.*}} [AccLoop]
  // REMARK: remark: this loop runs in order, because {{.*}} [AccLoop] [-Rpass-missed=berth]
#pragma acc kernels
  for (int i = 1; i < n; i++)
    b[i] += b[i - 1];
}
