// Under --berth-auto, the runtime learns of the variables that a lifted loop might reach, and of the
// rounds of the host's loops.
//
// RUN: %host --berth-auto %s | FileCheck %s
// RUN: %host %s | not grep '__berth_.*local'

void elsewhere(void *);

double shared[10];
static double passed_on[20], kept[30];
_Thread_local double of_thread[40];
// CHECK: @berth.globals = {{.*}} { ptr @shared, i64 80, i64 0 }, { ptr, i64, i64 } { ptr @passed_on, i64 160, i64 0 } }

// CHECK-LABEL: define {{.*}} @gives_away
// CHECK: call void @__berth_local(ptr {{.*}}%array, i64 400)
// CHECK-NOT: @__berth_local(
// CHECK: call void @__berth_end_local(ptr {{.*}}%array)
void gives_away(void) {
  double array[50], scalar;
  elsewhere(array), elsewhere(&scalar), elsewhere(passed_on);
}

// CHECK-LABEL: define {{.*}} @keeps
// CHECK-NOT: __berth_local
// CHECK: ret double
double keeps(int i, int j) {
  double array[50] = {};
  array[i] = kept[i]++;
  return array[j];
}

// CHECK-LABEL: define {{.*}} @variadic
// CHECK-NOT: __berth_local
// CHECK: ret void
void variadic(int first, ...) {
  __builtin_va_list rest;
  __builtin_va_start(rest, first);
  elsewhere(rest);
  __builtin_va_end(rest);
}

// CHECK-LABEL: define {{.*}} @counted
// CHECK: call void @__berth_round({{.*}}, i64 99, i32 1)
void counted(void) {
  for (int round = 0; round < 100; round++)
#pragma omp parallel for
    for (int i = 0; i < 10; i++)
      shared[i] += 1;
}

// CHECK-LABEL: define {{.*}} @not_counted
// CHECK-NOT: __berth_round
// CHECK: ret void
void not_counted(void) {
  while (shared[0] < 5)
#pragma omp parallel for
    for (int i = 0; i < 10; i++)
      shared[i] += 1;
}
