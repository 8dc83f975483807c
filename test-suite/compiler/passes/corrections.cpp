// What Clang's code needs to be right on Berth's runtime, and only that.
// RUN: %host %s -Xclang -disable-llvm-passes | %opt -passes=berth-libomp-loops,verify | FileCheck %s
// RUN: %device %s -emit-llvm -Xclang -disable-llvm-passes | %opt -passes=berth-constructors,verify | FileCheck %s --check-prefix=DEVICE

#pragma omp declare target
int first();
int constructed = first();
#pragma omp end declare target
// DEVICE-LABEL: define {{.*}} @__cxx_global_var_init(
// DEVICE-NOT: __berth_publish
// DEVICE-LABEL: define {{.*}} @_GLOBAL__sub_I_
// DEVICE: @__berth_publish(

// CHECK-LABEL: define {{.*}}chunks_of_one
// CHECK: call i32 @omp_get_num_threads()
void chunks_of_one(int *a) {
#pragma omp target teams distribute parallel for schedule(static, 1)
  for (int i = 0; i < 100; i++)
    a[i] = 0;
}

// CHECK-LABEL: define {{.*}}chunks_of_two
// CHECK-NOT: call i32 @omp_get_num_threads()
void chunks_of_two(int *a) {
#pragma omp target teams distribute parallel for schedule(static, 2)
  for (int i = 0; i < 100; i++)
    a[i] = 0;
}

// CHECK-LABEL: define {{.*}}stolen
// CHECK: @__kmpc_dispatch_init_4({{.*}}, i32 536870947,
// CHECK-LABEL: define {{.*}}no_last_value
// CHECK: @__kmpc_dispatch_init_4({{.*}}, i32 1073741859,
void stolen(int *a, int last) {
#pragma omp target parallel for schedule(dynamic) lastprivate(last)
  for (int i = 0; i < 100; i++)
    a[i] = last = 0;
}

void no_last_value(int *a) {
#pragma omp parallel for schedule(dynamic)
  for (int i = 0; i < 100; i++)
    a[i] = 0;
}
