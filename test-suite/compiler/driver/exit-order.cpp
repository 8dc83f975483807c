// The driver shuts down after the program's destructors, also where the executable was linked without Berth.
// RUN: %S/Inputs/mock-driver %t.driver/libcuda.so.1 none -DSHUTS_DOWN -Wl,-z,now
// RUN: berth-c++ -fopenmp --offload-arch=sm_86 -fPIC -shared %s -o %t.so
// RUN: echo 'int count(); int main() { return count() != 1; }' > %t.cpp
// RUN: clang++ %t.cpp %t.so -o %t && env LD_LIBRARY_PATH=%t.driver %t | FileCheck %s
// RUN: berth-c++ -fopenmp --offload-arch=sm_86 %t.cpp %t.so -o %t && env LD_LIBRARY_PATH=%t.driver %t | FileCheck %s
// CHECK: destructor
// CHECK-NEXT: the driver shuts down
#include <omp.h>
#include <stdio.h>

static struct Last {
  ~Last() { puts("destructor"); }
} last;

void unused() {
#pragma omp target
  ;
}

int count() { return omp_get_num_devices(); }
