// Every `declare target` variable has one copy on the device, which clauses and routines reach: a
// `static` one, a hidden one and a function's own, in any file or library.
// RUN: %build %cxx -O2 -DNAME=first -DHIDDEN=hidden -c %S/Inputs/own-variables.cpp -o %t.first.o
// RUN: %build %cxx -O0 -DNAME=second -DHIDDEN=other -c %S/./Inputs/own-variables.cpp -o %t.second.o
// RUN: %build %cxx -O2 -DNAME=third -DHIDDEN=hidden -DLIBRARY -fvisibility=hidden -fPIC -shared \
// RUN:   %S/Inputs/own-variables.cpp %s -Wl,-soname,device-variables.so -o %T/device-variables.so
// RUN: %build %cxx -O2 %s %t.first.o %t.second.o %T/device-variables.so -Wl,-rpath,'$ORIGIN' -o %t
// RUN: %run %t
// RUN: %run not %t twice 2>&1 | FileCheck %s

#pragma omp begin declare target
__attribute__((visibility("default"))) inline int in_both;
#pragma omp end declare target

// The host has one `in_both`, and the program and the library would each have their own on the device.
// CHECK: berth: error: {{.*}} may use 'in_both', which two libraries define
#ifdef LIBRARY
__attribute__((visibility("default"))) void in_library() {
#pragma omp target
  in_both++;
}
#else
void first(int), second(int), third(int), in_library();

int main(int count, char **) {
  first(10), second(20), third(30);
  if (count > 1) {
#pragma omp target
    in_both++;
    in_library();
  }
}
#endif
