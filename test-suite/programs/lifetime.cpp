// Offloading works from before main until the last destructor, and with objects of any class.
// RUN: %build %cxx -O2 %s -o %t
// RUN: %run %t | FileCheck %s
#include "Inputs/check.h"
#include <omp.h>

static struct Last {
  ~Last() {
    int value = 1;
#pragma omp target map(value)
    value += 41;
    // CHECK: after main: 42
    printf("after main: %d\n", value);
  }
} last;

#pragma omp declare target
struct Shape {
  virtual int sides() { return 0; }
};
struct Square : Shape {
  int sides() override { return 4; }
};
#pragma omp end declare target

int five() { return 5; }
#pragma omp declare target to(five) indirect

static void virtual_and_indirect() {
  Shape *shape;
  int sides = 0;
#pragma omp target map(from : shape)
  shape = new Square;
#pragma omp target is_device_ptr(shape) map(sides)
  sides = shape->sides() + five();
  EXPECT(sides, 9);
}

static void default_memory_space() {
  omp_alloctrait_t aligned = {omp_atk_alignment, 256};
  omp_allocator_handle_t allocator = omp_init_allocator(omp_default_mem_space, 1, &aligned);
  EXPECT((long)omp_alloc(8, allocator) % 256, 0);
}

static void stride_of_unknown_length(int length) {
  int values[8] = {};
#pragma omp target data map(values)
  {
    for (int &value : values)
      value = 1;
#pragma omp target update to(values[1 : length : 2])
  }
  EXPECT(values[0] + values[2] + values[7], 0);
  EXPECT(values[1] + values[3] + values[5], 3);
}

static void odd_reduction() {
  struct {
    char before;
    short counts[7];
  } odd = {};
  short *counts = odd.counts;
#pragma omp target teams distribute parallel for reduction(+ : counts[ : 7]) map(counts[ : 7])
  for (int i = 0; i < 700; i++)
    counts[i % 7]++;
  EXPECT(counts[0] + counts[6], 200);
}

int main(int argc, char **) {
  virtual_and_indirect();
  default_memory_space();
  stride_of_unknown_length(argc + 2);
  odd_reduction();
}
