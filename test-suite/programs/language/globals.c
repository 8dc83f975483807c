// A device variable may have any initial value, and a callee may read any of the file's constants.
// RUN: %build %cc -O2 %s -o %t && %cxx -O0 -x c++ %s -o %t.cxx
// RUN: %run %t && %t.cxx
#include "../Inputs/check.h"

struct Gas {
  double gamma;
  int species;
};

#pragma omp declare target
struct Gas air = {1.5, 2}, gases[30] = {{1, 3}};
static int partly[100] = {1, 2};
union {
  char narrow;
  double wide;
} static either = {7};
static const double large[12000] = {1, 2, 3};
#pragma omp end declare target

struct Gas named = {2.5, 4}, unused = {1, 1};
#pragma omp declare target(named, unused)

static const double weights[3] = {1, 20, 300};
static const char *const names[] = {"water", "steam"};
const struct Gas constants[40] = {{1, 5}, {2, 6}};
static const struct Gas *const second = &constants[1];

static double look_up(int index) {
  return weights[index] + (names[index][0] == 's') + constants[index].gamma +
         second[-index].species;
}

int main(int count, char **words) {
  air.species = 9, partly[50] = 8;
#pragma omp target update to(partly)
  double results[4];
#pragma omp target map(from : results)
  {
    results[0] = air.gamma * air.species + named.gamma * named.species + gases[count - 1].species;
    results[1] = partly[count] + partly[50] + either.narrow;
    results[2] = large[count + 1];
    results[3] = look_up(count);
  }
  EXPECT(results[0], 16);
  EXPECT(results[1], 17);
  EXPECT(results[2], 3);
  EXPECT(results[3], 28);
}
