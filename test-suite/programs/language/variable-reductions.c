// A reduction may be over a section whose length is not a constant.
// RUN: %build %cc -O2 %s -o %t && %cc -O0 %s -o %t.debug
// RUN: %run %t && %t.debug
#include "../Inputs/check.h"

static long global[9], rows[2][4], *pointer = global;
static int length = 3;
static struct { int spare; } sizes = {3};

static void of_globals(void) {
#pragma omp target teams distribute parallel for reduction(+ : global[2 : 7], rows[1][1])
  for (int i = 0; i < 70; i++)
    global[2 + i % 7]++, rows[1][1] += 2;
#pragma omp target parallel for reduction(+ : pointer[1 : 2])
  for (int i = 0; i < 70; i++)
    pointer[1 + i % 2]++;
#pragma omp target teams distribute parallel for reduction(+ : global[length : 2 * length - sizes.spare])
  for (int i = 0; i < 60; i++)
    global[length + i % length]++;
  EXPECT(global[2] + global[3] + global[8], 85);
  EXPECT(rows[1][1], 140);
}

static int offset = 2, sums[8];
static int twice(int value) { return 2 * value; }

static void with_computed_starts(void) {
#pragma omp target teams distribute parallel for reduction(+ : sums[(long)(offset > 0 ? twice(-(-offset)) : 0) : 3])
  for (int i = 0; i < 30; i++)
    sums[2 * offset + i % 3] += i;
  EXPECT(sums[3] + sums[4] + sums[7], 135);
}

int main(int count, char **words) {
  of_globals();
  with_computed_starts();
  const int bins = 299 + count, items = 6000;
  long *counts = calloc(bins + 1, sizeof *counts), total = 0;
  float *weights = calloc(bins, sizeof *weights);
  counts[0] = counts[1] = 5;
#pragma omp target teams distribute parallel for reduction(+ : counts[1 : bins], total, weights[ : bins]) depend(out : weights)
  for (int i = 0; i < items; i++) {
    counts[1 + i % bins]++;
    if (i % 2)
      { weights[i % bins] = weights[i % bins] + 0.25; weights[i % bins] = 0.25 + weights[i % bins]; }
    else
      weights[i % bins] -= 2;
    total += i;
  }
  EXPECT(counts[0] + counts[1] + counts[bins], 50);
  EXPECT(weights[0] + weights[1], -30);
  EXPECT(total, 17997000);

  unsigned char seen[bins];
  int table[bins][3];
  for (int bin = 0; bin < bins; bin++)
    seen[bin] = 0x80, table[bin][0] = table[bin][1] = table[bin][2] = 1;
#pragma omp target teams distribute reduction(| : seen) reduction(+ : table[ : bins][ : 3]) num_teams(3)
  for (int bit = 0; bit < 6; bit++) {
#pragma omp parallel for reduction(| : seen) reduction(+ : table[ : bins][ : 3]) num_threads(4)
    for (int bin = 0; bin < bins; bin++) {
      seen[bin] |= (bin % 2) << bit;
      table[bin][bit % 3] += bit;
    }
  }
  EXPECT(seen[6] + seen[7], 0x80 + 0xbf);
  EXPECT(table[bins - 1][2], 8);

  // The region may read the array after the construct.
#pragma omp target map(counts[ : bins], total)
  {
#pragma omp parallel for reduction(+ : counts[ : bins])
    for (int i = 0; i < items; i++)
      counts[i % bins]--;
    total = counts[1];
  }
  EXPECT(total, 5);
}
