// Launches take a fast variant only when its conditions hold, and never read a stale table.
// RUN: %build %cc -O2 %s -o %t
// RUN: %run %report %t 2>&1 | FileCheck %s --check-prefix=%kind
// RUN: %run %report BERTH_DISABLE=constant@filter %t 2>&1 | FileCheck %s --check-prefix=OFF
// CPU: 9 0 0 0 0 filter
// GPU:      9 8 7 0 0 filter
// GPU-NEXT: 8 coalesced
// GPU-NEXT: 1 fell back: a table is too large for constant memory
// GPU-NEXT: 1 fell back: what it reads may overlap what it writes
// GPU:      1 1 1 0 0 fixed_tables
// OFF: 9 {{[08]}} 0 0 0 filter
#include "Inputs/check.h"

enum { N = 1 << 16, TAPS = 8 };

static const int squares[8] = {0, 1, 4, 9, 16, 25, 36, 49};
int offsets[8] = {1, 1, 1, 1, 1, 1, 1, 1};
#pragma omp declare target to(squares, offsets)

static void filter(const int *in, int *out, const int *weights, int taps) {
#pragma omp target teams distribute parallel for
  for (int i = 0; i < N; i++) {
    out[i] = 0;
    for (int tap = 0; tap < taps; tap++)
      out[i] += weights[tap] * in[i];
  }
#pragma omp target update from(out[ : N])
}

static void fixed_tables(int *out, int count) {
  struct {
    int scale[8];
  } settings = {{2, 2, 2, 2, 2, 2, 2, 2}};
#pragma omp target teams distribute parallel for firstprivate(count) map(to : settings)
  for (int i = 0; i < N; i++) {
    int sum = 0;
    for (int k = 0; k < count; k++)
      sum += squares[k] * settings.scale[k] + offsets[k];
    out[i] = sum;
  }
#pragma omp target update from(out[ : N])
  EXPECT(out[N - 1], 2 * 140 + 8);
}

int main(void) {
  static int in[N], out[N], table[4 * TAPS], large[N];
  int *weights = table + TAPS;
  for (int i = 0; i < N; i++)
    in[i] = i, large[i] = 2;
  for (int i = 0; i < TAPS; i++)
    weights[i] = 1;
#pragma omp target data map(to : in, out, large, table[TAPS - 1 : TAPS + 1])
  {
    for (int round = 0; round < 2; round++)
      filter(in, out, weights, TAPS);
    EXPECT(out[N - 1], 8 * (N - 1));

    weights[0] = 3;
    filter(in, out, weights, TAPS);
    EXPECT(out[1], 8);
#pragma omp target update to(weights[ : 1])
    filter(in, out, weights, TAPS);
    EXPECT(out[1], 10);

#pragma omp target
    weights[1] = 5;
    filter(in, out, weights, TAPS);
    EXPECT(out[1], 14);

    struct {
      int *to;
    } indirect = {weights};
#pragma omp target map(to : indirect, indirect.to[ : TAPS])
    indirect.to[2] = 2;
    filter(in, out, weights, TAPS);
    EXPECT(out[1], 15);

    int *on_device = weights, seven = 7;
#pragma omp target data use_device_ptr(on_device)
    omp_target_memcpy(on_device, &seven, sizeof seven, 0, 0, 0, omp_get_initial_device());
    filter(in, out, weights, TAPS);
    EXPECT(out[1], 19);

    filter(in, out, large, TAPS);
    EXPECT(out[1], 16);

    // Each step reads what the last one wrote, starting from 0.
    filter(out, out, weights, TAPS);
    EXPECT(out[1], 0);

    fixed_tables(out, 8);
  }
}
