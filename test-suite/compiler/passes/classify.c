// The same answers on the GPU, on the CPU device, unoptimised, and with the plugin alone.
// RUN: %device %s %remarks | FileCheck %s
// RUN: berth-cc -O2 -fopenmp --berth-device=cpu -c %s -o %t.o %remarks | FileCheck %s
// RUN: berth-cc -O0 -fopenmp --berth-device=cpu -c %s -o %t.o %remarks | FileCheck %s
// RUN: clang -O2 -fopenmp -fopenmp-targets=x86_64-pc-linux-gnu -fno-discard-value-names \
// RUN:   -fpass-plugin=%plugin -mllvm -openmp-opt-disable -c %s -o %t.o %remarks | FileCheck %s
#include <math.h>
#include <string.h>

void stores(int *a, int *b, int *c, int *d, int *e, int n) {
  // CHECK-DAG: stores:[[#@LINE+5]]: 'a' is written
  // CHECK-DAG: stores:[[#@LINE+4]]: 'b' is read-only
  // CHECK-DAG: stores:[[#@LINE+3]]: 'c' is written
  // CHECK-DAG: stores:[[#@LINE+2]]: 'd' is written
  // CHECK-DAG: stores:[[#@LINE+1]]: 'e' is unused
#pragma omp target teams distribute parallel for
  for (int i = 0; i < n; i++) {
    a[i] = b[i] + c[i];
    c[i] += ++d[i];
    (void)e;
  }
}

// CHECK-DAG: intrinsics:{{.*}} 'counter' is written
// CHECK-DAG: intrinsics:{{.*}} 'flag' is written
// CHECK-DAG: intrinsics:{{.*}} 'to' is written
// CHECK-DAG: intrinsics:{{.*}} 'from' is read-only
// CHECK-DAG: intrinsics:{{.*}} 'cleared' is written
// CHECK-DAG: intrinsics:{{.*}} 'angle' is read-only
void intrinsics(int *counter, volatile int *flag, char *to, char *from, char *cleared, float *angle) {
#pragma omp target
  {
#pragma omp atomic
    *counter += *flag + (int)sinf(*angle);
    memcpy(to, from, 1000);
    memset(cleared, 0, 1000);
  }
}

struct Views {
  float *in, *out;
};

__attribute__((noinline)) static void through_fields(struct Views *views, int i) {
  views->out[i] = views->in[i];
}

// CHECK-DAG: indirect:{{.*}} 'first' is written
// CHECK-DAG: indirect:{{.*}} 'second' is written
// CHECK-DAG: indirect:{{.*}} 'walked' is read-only
// CHECK-DAG: indirect:{{.*}} 'source' is read-only
// CHECK-DAG: indirect:{{.*}} 'sink' is written
void indirect(int *first, int *second, int *walked, float *source, float *sink, int n) {
#pragma omp target teams distribute parallel for
  for (int i = 0; i < n; i++) {
    char *chosen = (char *)(i % 3 ? first : second);
    for (int *p = walked; *p; p++)
      chosen[i] = *p;
    struct Views views = {source, sink};
    through_fields(&views, i);
  }
}

#pragma omp declare target
void unseen(int *);
__attribute__((weak)) void replaceable(int *p) {}
int table[100], total;
#pragma omp end declare target

// CHECK-DAG: escapes:{{.*}} 'passed' is unknown
// CHECK-DAG: escapes:{{.*}} 'weakly' is unknown
// CHECK-DAG: escapes:{{.*}} 'stored' is unknown
// CHECK-DAG: escapes:{{.*}} 'table' is unknown
// CHECK-DAG: escapes:{{.*}} may write any device memory{{.*}} is not in sight
void escapes(int *passed, int *weakly, int *stored, int **slot) {
#pragma omp target
  {
    slot[table[0]] = stored;
    unseen(passed);
    replaceable(weakly);
  }
}

// CHECK-DAG: globals:{{.*}} 'table' is read-only
// CHECK-DAG: globals:{{.*}} 'total' is written
// CHECK-DAG: globals:{{.*}} 'rows' is read-only
// CHECK-DAG: globals:{{.*}} may write any device memory{{.*}} a pointer that it loads
void globals(int **rows, int i) {
#pragma omp target
  total = rows[i][0] = table[i];
}
