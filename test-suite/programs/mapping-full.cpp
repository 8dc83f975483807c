// The less common ways to map data, at each level of optimisation.
// RUN: %build for level in 0 1 3; do %cxx -O$level -g %s -o %t.$level -Wno-openmp-mapping || exit; done
// RUN: %run for level in 0 1 3; do %t.$level | FileCheck %s || exit; done
#include "Inputs/check.h"

struct Vector {
  int length, *data;
};
#pragma omp declare mapper(Vector v) map(v, v.data[ : v.length])

#pragma omp declare target
struct Counted {
  int value;
  Counted(int first) : value(first + omp_get_num_threads()) {}
  ~Counted() {
    if (!omp_is_initial_device())
      printf("destroyed at %d\n", value);
  }
};
Counted constructed(41);
#pragma omp end declare target

int linked[4] = {1, 2, 3, 4};
#pragma omp declare target link(linked)

static void mappers() {
  int first[2] = {1, 2}, second[3] = {3, 4, 5};
  Vector vectors[2] = {{2, first}, {3, second}};
#pragma omp target map(vectors[ : 2])
  vectors[0].data[1] = vectors[1].data[2];
  EXPECT(first[1], 5);
  EXPECT(vectors[1].data == second && !omp_target_is_present(second, 0), 1);
  Vector one = vectors[1];
#pragma omp target data map(to : one)
  {
    second[0] = 30;
#pragma omp target update to(one)
#pragma omp target
    one.data[1] = one.data[0];
#pragma omp target update from(one)
  }
  EXPECT(second[1], 30);
}

static void members_and_attachment() {
  int data[4] = {1, 2, 3, 4};
  struct {
    char skipped[3];
    short first;
    double second;
    int *pointer;
  } s = {{}, 1, 2, data};
#pragma omp target map(s.first, s.second, s.pointer[1 : 2])
  s.second += s.first + s.pointer[2], s.pointer[1] = 20;
  EXPECT(s.second + data[1], 26);

#pragma omp target enter data map(to : s)
#pragma omp target enter data map(to : s.pointer[ : 4])
#pragma omp target update to(s)
#pragma omp target
  s.first = s.pointer[3];
#pragma omp target exit data map(release : s.pointer[ : 4])
#pragma omp target exit data map(from : s)
  EXPECT(s.first == 4 && s.pointer == data, 1);
}

static void lambdas_and_defaults() {
  int total = 0, scale = 3, values[2] = {1, 2}, *pointer = values;
  auto add = [&total, scale, pointer](int i) { total += scale * pointer[i]; };
#pragma omp target map(total, values)
  add(1);
  EXPECT(total, 6);
#pragma omp target defaultmap(tofrom : scalar) map(close, tofrom : values)
  scale = values[0];
  EXPECT(scale, 1);
}

static void globals() {
  int seen = 0;
#pragma omp target map(linked, seen)
  seen = constructed.value++ + linked[3], linked[0] = 9;
  EXPECT(seen + linked[0], 55);
}

static void strides() {
  int grid[6][8] = {};
  int *row = grid[5];
#pragma omp target data map(alloc : grid)
  {
#pragma omp target
    for (int i = 0; i < 48; i++)
      grid[i / 8][i % 8] = 1;
#pragma omp target update from(grid[1 : 2 : 2][2 : 2 : 3], row[3 : 2 : 4])
#pragma omp target update from(grid[0 : 1][6 : 2])
  }
  for (int i = 0; i < 48; i++)
    EXPECT(grid[i / 8][i % 8], i == 6 || i == 7 || i == 10 || i == 13 || i == 26 || i == 29 || i == 43 || i == 47);
}

static void device_addresses() {
  int host = omp_get_initial_device(), grid[3][4], corner[2][2] = {};
  int *memory = (int *)omp_target_alloc(sizeof grid, 0);
  EXPECT(omp_target_associate_ptr(grid, memory, sizeof grid, 0, 0), 0);
  EXPECT(omp_get_mapped_ptr(grid[1], 0) == memory + 4, 1);
#pragma omp target map(grid)
  for (int i = 0; i < 12; i++)
    grid[i / 4][i % 4] = i;
#pragma omp target data use_device_addr(grid)
#pragma omp target has_device_addr(grid)
  grid[2][3] = 100;
  EXPECT(omp_target_disassociate_ptr(grid, 0), 0);
  EXPECT(omp_target_disassociate_ptr(grid, 0) != 0 && !omp_get_mapped_ptr(grid, 0), 1);
  const size_t volume[] = {2, 2}, origin[] = {0, 0}, offsets[] = {1, 2}, extents[] = {3, 4};
  omp_target_memcpy_rect(corner, memory, sizeof(int), 2, volume, origin, offsets, volume, extents, host, 0);
  EXPECT(corner[0][0] + corner[0][1] + corner[1][0] + corner[1][1], 6 + 7 + 10 + 100);
  omp_target_free(memory, 0);
}

int main() {
  mappers();
  members_and_attachment();
  lambdas_and_defaults();
  globals();
  strides();
  device_addresses();
  // CHECK: destroyed at 43
}
