// Keeping copies on the device never shows, whatever the maps are.
// RUN: %build %cc -O2 %s -o %t
// RUN: %run %t
// RUN: %run env BERTH_KEEP_LIMIT=0 %t
// RUN: %run env BERTH_DISABLE=all %t
#include "Inputs/kernels.h"

static void written_copy_is_dropped(int *a) {
  add(a, 1);
#pragma omp target map(to : a[ : N])
  a[0] = 50;
#pragma omp target teams distribute parallel for map(alloc : a[ : N])
  for (int i = 0; i < N; i++)
    a[i] = 60;
  EXPECT(total(a), N);
  EXPECT(a[0], 1);
}

static void host_write_is_overwritten(int *a) {
  add(a, 1);
#pragma omp target data map(a[ : N])
  {
    a[5] = 9;
    EXPECT(total(a), N);
    EXPECT(a[5], 9);
  }
  EXPECT(a[5], 1);
}

static void host_keeps_its_value_in_a_region(int *a) {
  add(a, 1);
#pragma omp target data map(to : a[ : N])
  {
    add(a, 1);
    EXPECT(a[7], 1);
#pragma omp target update from(a[7 : 1])
    add(a, 1);
    EXPECT(a[7], 2);
  }
  EXPECT(total(a), N + 1);
}

static void conditional_write(int *a) {
  a[1] = 4;
#pragma omp target teams distribute parallel for map(a[ : N])
  for (int i = 0; i < N; i++)
    if (i != 1)
      a[i] = 1;
  EXPECT(a[1], 4);
  for (int i = 0; i < N; i++)
    if (i % 5 == 1)
      a[i] = 0;
  EXPECT(total(a), N - N / 5);
}

static void strided_write(int *a) {
  a[1] = 4;
#pragma omp target teams distribute parallel for map(a[ : N])
  for (int i = 0; i < N; i += 2)
    a[i] = 1;
  EXPECT(a[1], 4);
  add(a, 1);
  for (int i = 0; i < N; i += 1000)
    a[i] = 0;
  EXPECT(a[2], 2);
  EXPECT(total(a), N + N / 2 + 4 - N / 1000 * 2);
}

static void overlapping_sections(int *a) {
  for (int first = 0; first <= N / 2; first += N / 4)
#pragma omp target teams distribute parallel for map(a[first : N / 2])
    for (int i = first; i < first + N / 2; i++)
      a[i]++;
  EXPECT(total(a), N + N / 2);
  EXPECT(a[N / 4 - 1] * 10 + a[N / 4], 12);
}

static void kept_is_not_present(int *a) {
  add(a, 1);
  EXPECT(omp_target_is_present(a, 0), 0);
#pragma omp target enter data map(to : a[ : N])
  EXPECT(omp_target_is_present(a, 0), 1);
  add(a, 1);
#pragma omp target exit data map(release : a[ : N])
  EXPECT(omp_target_is_present(a, 0), 0);
  EXPECT(a[0], 1);
}

static void address_is_handed_out(int *a) {
  int seven = 7;
  add(a, 1);
#pragma omp target data map(a[ : N]) use_device_ptr(a)
  omp_target_memcpy(a, &seven, sizeof seven, 0, 0, 0, omp_get_initial_device());
  EXPECT(total(a), N + 6);
}

static void through_a_structure(int *a) {
  struct {
    int *items, count;
  } s = {a, 0};
  add(a, 1);
  for (int round = 0; round < 2; round++) {
#pragma omp target map(s, s.items[ : N])
    s.items[s.count++] = 5;
  }
  EXPECT(s.items == a && s.count == 2, 1);
  EXPECT(total(a), N + 8);
}

static void private_copy(int *a) {
  int table[4] = {0};
#pragma omp target map(table)
  table[2] = 3;
#pragma omp target firstprivate(table) map(a[ : 1])
  a[0] = table[2]++;
  EXPECT(a[0] * 10 + table[2], 33);
}

#define CASE(name)                                                                                 \
  do {                                                                                             \
    int *a = zeros();                                                                              \
    name(a);                                                                                       \
    free(a);                                                                                       \
  } while (0)

int main(void) {
  CASE(written_copy_is_dropped);
  CASE(host_write_is_overwritten);
  CASE(host_keeps_its_value_in_a_region);
  CASE(conditional_write);
  CASE(strided_write);
  CASE(overlapping_sections);
  CASE(kept_is_not_present);
  CASE(address_is_handed_out);
  CASE(through_a_structure);
  CASE(private_copy);
}
