// The host and the device agree on a kernel's name, whatever C++ has made of it.
// RUN: berth explain %s | FileCheck %s

namespace my_space {
template <class T, int N> void fill_all(T *values) {
  // CHECK: kernel my_space::fill_all<float, 3>:[[#@LINE+2]]
  // CHECK-NEXT: values: written; in global memory; pinned
#pragma omp target teams distribute parallel for map(from : values[:1000])
  for (int i = 0; i < 1000; i++)
    values[i] = N;
}
} // namespace my_space
// CHECK: because the new at {{.*}}explain-names.cpp:[[#@LINE+4]]
// CHECK-NOT: kernel

float *make() {
  float *values = new float[1 << 20];
  my_space::fill_all<float, 3>(values);
  return values;
}
