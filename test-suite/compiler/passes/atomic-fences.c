// An atomic update has a fence before it if it releases, and after it if it acquires.
// RUN: %device %s | FileCheck %s

// CHECK-LABEL: .entry {{.*}}_releases_
// CHECK: membar.gl
// CHECK-NOT: st.global
// CHECK: atom.{{.*}}add
void releases(int *a) {
#pragma omp target
  {
    a[1] = 1;
#pragma omp atomic update release
    a[0]++;
  }
}

// CHECK-LABEL: .entry {{.*}}_acquires_
// CHECK-NOT: membar
// CHECK: atom.{{.*}}add
// CHECK-NOT: ld.global
// CHECK: membar.gl
void acquires(int *a) {
#pragma omp target
  a[__atomic_fetch_add(a, 1, __ATOMIC_ACQUIRE)]++;
}

// CHECK-LABEL: .entry {{.*}}_relaxed_
// CHECK-NOT: membar
void relaxed(int *a) {
#pragma omp target
#pragma omp atomic update
  a[0]++;
}
