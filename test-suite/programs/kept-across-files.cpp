// Data stays on the device across calls of any code that Berth built.
// DEFINE: %{stays} = %moves 401000 10000
// DEFINE: %{sensor} = -O2 -fPIC -c %S/Inputs/sensor.cpp
// RUN: %build %cxx -O2 -c %s -o %t.o
// RUN: %build %cxx -O2 -fPIC -c %S/Inputs/step.cpp -o %t.step.o
// RUN: %build berth-c++ %{sensor} -o %t.sensor.o
// RUN: %build %cxx %t.o %t.step.o %t.sensor.o -o %t -s
// RUN: %run %{stays} %t

// RUN: %build rm -f %t.a && llvm-ar rc %t.a %t.step.o %t.sensor.o
// RUN: %build %cxx %t.o %t.a -Wl,--gc-sections -o %t.archive -s
// RUN: %run %{stays} %t.archive

// RUN: %build berth-c++ -shared %t.sensor.o -o %t.so -Wl,-soname,%basename_t.tmp.so -s
// RUN: %build %cxx %t.o %t.step.o %t.so '-Wl,-rpath,$ORIGIN' -o %t.shared -s
// RUN: %run %{stays} %t.shared

// RUN: %build for kind in full thin; do \
// RUN:   berth-c++ -flto=$kind %{sensor} -o %t.$kind.o && \
// RUN:   %cxx -O2 -flto=$kind %s %S/Inputs/step.cpp %t.$kind.o -o %t.$kind -s || exit; done
// RUN: %run %{stays} %t.full
// RUN: %run %{stays} %t.thin
// RUN: %build %cxx -flto %t.o %t.step.o %t.full.o -o %t.mixed -s
// RUN: %run %{stays} %t.mixed

// Code with no checks sees current data: through an argument, a structure, a global and after a callback.
// RUN: %build g++ %{sensor} -o %t.gcc.o
// RUN: %build berth-c++ %{sensor} -O0 -o %t.unoptimised.o
// RUN: %build for kind in gcc unoptimised; do %cxx %t.o %t.step.o %t.$kind.o -o %t.$kind -s || exit; done
// RUN: %run %t.gcc && %t.unoptimised
#include "Inputs/kernels.h"
#include "Inputs/steps.h"

int main() {
  int *a = watched = zeros(), sum = 0;
  int (*volatile through_pointer)() = read_watched;
  Sensor *sensor = new Sensor;
  sensor->a = a;
  for (int round = 0; round < 10; round++) {
    step(a);
    EXPECT(read_watched(), 5 * round + 1);
    add(a, 1);
    EXPECT(through_pointer(), 5 * round + 2);
    step(a);
    EXPECT(read_through(*sensor), 5 * round + 3);
    call_twice([a] { add(a, 1); }, a);
    sum = 2 * (sum + 4) + 1;
    EXPECT(a[7], sum);
  }
  int count[1] = {};
  add_to_first(count);
  EXPECT(sum_of_firsts(count, 4), 2 + 3 + 4 + 5);
  delete sensor;
  free(a);
}
