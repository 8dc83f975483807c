// Each item of a directive is one call, with its line and its spelling.
// RUN: %launches %s -O0 -Werror -Wall -Wextra | FileCheck %s --check-prefix=TEXT
// RUN: %launches %s --berth-disable=keep | FileCheck %s
// RUN: rm -rf %t && mkdir %t && cd %t && berth-c++ -O2 -c -save-temps --berth-disable=keep %s
// RUN: llvm-nm directives.o | FileCheck %s --check-prefix=OBJECT
//
// As people save them: with a byte order mark and CRLF, where a path has to be escaped.
// RUN: (printf '\357\273\277'; sed 's/$/\r/' %s) > 'un "été".cu'
// RUN: %launches 'un "été".cu' --berth-disable=keep | FileCheck %s --check-prefixes=CHECK,ODD

// OBJECT: U __berth_memcuda_map
#define BYTES(count) (sizeof(float) * (count))
#define SEND(pointer) _Pragma("memcuda update(pointer)")

template <class T, int N> struct Pair {
  static constexpr int size = N * sizeof(T);
};

template <class T> static void send(T *pointer) { SEND(pointer) }

// ODD-DAG: c"un \22\C3\A9t\C3\A9\22.cu:[[@LINE+10]]\00"
// TEXT-DAG: directives.cu:[[@LINE+9]]\00"
// TEXT-DAG: c"p + 1\00"
// CHECK-LABEL: define {{.*}} @sizes(
// CHECK: @__berth_memcuda_map({{.*}}, i64 noundef 40)
// CHECK: @__berth_memcuda_map({{.*}}, i64 noundef 96)
// CHECK: @__berth_memcuda_map({{.*}}, i64 noundef 8)
// CHECK: @__berth_memcuda_map({{.*}}, i64 noundef 24)
extern "C" void sizes(float *p, float *q) {
  static double whole[3][4], part[100];
#pragma memcuda map(p + 1, BYTES(10), whole, part, 8, \
                    q, (Pair<double, 3>::size))
}

// All blocks are freed before any is mapped again.
// CHECK-LABEL: define {{.*}} @steps(
// CHECK: @__berth_memcuda_update(
// CHECK: [[FIRST:%.*]] = call {{.*}} @__berth_memcuda_release(
// CHECK: [[SECOND:%.*]] = call {{.*}} @__berth_memcuda_release(
// CHECK: @__berth_memcuda_map({{.*}} [[FIRST]])
// CHECK: @__berth_memcuda_map({{.*}} [[SECOND]])
// CHECK: @__berth_memcuda_unmap(
// CHECK-NOT: call {{.*}}memcuda
// CHECK: ret void
extern "C" void steps(const char *a, void *b) {
  send(a);
#pragma memcuda remap(a, b)
#pragma memcuda unmap(b)
#if 0
#pragma memcuda nonsense
#endif
}
