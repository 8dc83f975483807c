// Reference counts, and which constructs copy.
// RUN: %build %cc -O2 %s -o %t
// RUN: %run %t
#include "Inputs/check.h"

#pragma omp declare target
int counter = 5;
#pragma omp end declare target

static int present(void *address) { return omp_target_is_present(address, 0); }

static void counts(void) {
  int a[4] = {1, 2, 3, 4}, seen = 0;
#pragma omp target enter data map(to : a)
  a[0] = 100;
#pragma omp target enter data map(to : a)
#pragma omp target map(a, seen)
  seen = a[0], a[1] = 20;
  EXPECT(seen, 1);
  EXPECT(a[1], 2);
#pragma omp target update from(a[1 : 1])
  EXPECT(a[0] + a[1], 120);
#pragma omp target map(always, to : a[0 : 1]) map(seen)
  seen = a[0];
  EXPECT(seen, 100);
  a[1] = 0;
#pragma omp target exit data map(from : a)
  EXPECT(a[1], 0);
  EXPECT(present(a), 1);
#pragma omp target exit data map(from : a)
  EXPECT(a[1], 20);
  EXPECT(present(a), 0);
#pragma omp target enter data map(to : a)
#pragma omp target enter data map(to : a)
#pragma omp target exit data map(delete : a)
  EXPECT(present(a), 0);
}

static void sections(void) {
  int *a = calloc(100, sizeof(int));
#pragma omp target data map(a[50 : 10])
  {
#pragma omp target
    a[55] = 7;
    EXPECT(a[55], 0);
    EXPECT(present(a + 49) + present(a + 60), 0);
  }
  EXPECT(a[55], 7);
  free(a);
}

static void structures(void) {
  int values[3] = {1, 2, 3};
  struct {
    int total, *values;
  } s = {0, values};
#pragma omp target map(s, s.values[ : 3])
  s.total = s.values[0] + s.values[2], s.values[1] = 9;
  EXPECT(s.total, 4);
  EXPECT(s.values == values, 1);
  EXPECT(values[1], 9);
#pragma omp target firstprivate(values)
  values[0] = 50;
  EXPECT(values[0], 1);
}

static void globals_and_device_memory(void) {
  int host = omp_get_initial_device(), value = 0, on_host = 1;
  int *memory = omp_target_alloc(sizeof(int), 0);
#pragma omp target is_device_ptr(memory) map(on_host)
  *memory = ++counter, on_host = omp_is_initial_device();
  EXPECT(on_host, 0);
  EXPECT(counter, 5);
#pragma omp target update from(counter)
  EXPECT(counter, 6);
  omp_target_memcpy(&value, memory, sizeof value, 0, 0, host, 0);
  EXPECT(value, 6);
  omp_target_free(memory, 0);
}

int main(void) {
  counts();
  sections();
  structures();
  globals_and_device_memory();
}
