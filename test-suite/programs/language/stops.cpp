// What would throw or end the program stops the kernel with its message.
// REQUIRES: gpu
// RUN: %build %cxx -O2 -std=c++17 -D_GLIBCXX_ASSERTIONS %s -o %t
// RUN: %run %t 0 2>&1 | FileCheck %s --check-prefix=WARNING
// RUN: %run not %t 1 2>&1 | FileCheck %s --check-prefix=AT
// RUN: %run not %t 2 2>&1 | FileCheck %s --check-prefix=INDEX
// RUN: %run not %t 3 2>&1 | FileCheck %s --check-prefix=EXIT
// RUN: %run not %t 4 2>&1 | FileCheck %s --check-prefix=ERROR
// WARNING: warning: an error directive: careful
// AT: std::out_of_range: {{.*}}array::at: __n (which is 17) >= _Nm (which is 4)
// INDEX: Assertion `__n < this->size()` failed
// EXIT: stops.cpp:[[@LINE+15]]: exit
// ERROR: error: an error directive: no way on
#include <array>
#include <cstdlib>

int main(int, char **words) {
  const int which = std::atoi(words[1]);
  int sum = 0;
#pragma omp target map(sum)
  {
    const std::array<int, 4> values{1, 2, 3, 4};
    sum = values.at(which == 1 ? 17 : 1) + values[which == 2 ? 9 : 2];
#pragma omp error at(execution) severity(warning) message("careful")
    if (which == 3)
      // Each of these ends the whole program.
      std::exit(0);
    if (which == 4) {
#pragma omp error at(execution) message("no way on")
    }
  }
  return sum != 5;
}
