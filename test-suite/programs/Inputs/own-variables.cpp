// Each copy of this file has variables and a kernel of its own, under the same names.
#include "check.h"

#pragma omp begin declare target
static int width = 1;
namespace {
int unnamed[4];
struct Counter {
  int count;
  Counter() : count(5) {}
} constructed;
} // namespace
static const int weights[2] = {3, 4};
__attribute__((visibility("hidden"))) int HIDDEN;
static int *calls() {
  static int count;
  return &count;
}
#pragma omp end declare target
static int linked = 6;
#pragma omp declare target link(linked)

static void check(int value) {
  int seen = 0, *count = calls();
  width = value, unnamed[2] = HIDDEN = *count = 2 * value;
#pragma omp target update to(unnamed[1 : 2], HIDDEN, count[ : 1])
#pragma omp target map(always, to : width, weights) map(linked) map(from : seen)
  seen = width++ + unnamed[2] + HIDDEN + (*calls())++ + constructed.count++ + weights[1] + linked++;
  EXPECT(seen, 7 * value + 15);
  EXPECT(width + *count + constructed.count + linked, 3 * value + 12);
#pragma omp target update from(width, constructed, count[ : 1]) nowait
#pragma omp taskwait
  EXPECT(width + *count + constructed.count, 3 * value + 8);
  void *mapped = omp_get_mapped_ptr(&width, 0);
  EXPECT(mapped && omp_target_is_present(weights, 0), 1);
  omp_target_memcpy(&seen, mapped, sizeof seen, 0, 0, omp_get_initial_device(), 0);
  EXPECT(seen, value + 1);
}

__attribute__((visibility("default"))) void NAME(int value) { check(value); }
