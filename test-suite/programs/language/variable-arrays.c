// Arrays of variable length, in a thread's frame and past it, and among a team's threads.
// RUN: %build %cc -O2 %s -lm -o %t && %cc -O0 -g %s -lm -o %t.debug
// RUN: %run %t && %t.debug
#include "../Inputs/check.h"

__attribute__((noinline)) static void fill(long *array, int length, int first) {
  for (int i = 0; i < length; i++)
    array[i] = first + i;
}

static long nested(int length, int depth) {
  long outer[length], sum = 0;
  fill(outer, length, depth);
  for (int round = 1; round < 4; round++) {
    char inner[round][length];
    for (int i = 0; i < length; i++)
      inner[round - 1][i] = (char)(outer[i] % 7);
    if (round == 2 && depth > 0)
      sum += nested(length / 2 + 1, 0);
    sum += inner[round - 1][length / 2] + outer[length - round % length - 1];
  }
  return sum;
}

// Each call of alloca has memory of its own, until the function returns.
static long with_alloca(int length) {
  long *cells[4], sum = 0;
  for (int i = 0; i < length; i++)
    fill(cells[i] = __builtin_alloca(2 * sizeof(long)), 2, i);
  {
    long scoped[length];
    fill(scoped, length, 1);
    sum = scoped[length / 2];
  }
  for (int i = 0; i < length; i++)
    sum = 10 * sum + cells[i][0];
  return sum;
}

int main(int count, char **words) {
  enum { N = 64 };
  const int width = 39 + count;
  long out[N], in[N], seed[width], running = 0;
#pragma omp target teams distribute parallel for map(from : out)
  for (int k = 0; k < N; k++)
    out[k] = nested(1 + 5 * k, 1);
  for (int k = 0; k < N; k++)
    EXPECT(out[k], nested(1 + 5 * k, 1));

#pragma omp target map(from : out[ : 1])
  out[0] = with_alloca(3 + count);
  EXPECT(out[0], 30123);

  // A small one needs no heap, in any number of threads.
#pragma omp target teams distribute parallel for map(from : out)
  for (int k = 0; k < AT_SIZE(1 << 20, N); k++) {
    long small[width];
    fill(small, width, k);
    if (k < N || small[3] != k + 3)
      out[k % N] = small[3];
  }
  EXPECT(out[9], 12);

  // The heap would run out if a scope kept its array.
#pragma omp target map(from : out[ : 1])
  for (int round = 0; round < 200; round++) {
    volatile char large[width * 4000];
    large[round] = 1, out[0] = large[round];
  }

#pragma omp target teams distribute map(from : out) thread_limit(64)
  for (int k = 0; k < 6; k++) {
    long shared[width];
#pragma omp parallel for
    for (int i = 0; i < width; i++)
      shared[i] = i * k;
    out[k] = shared[width - 1] + shared[1];
  }
  EXPECT(out[5], 200);

  for (int i = 0; i < width; i++)
    seed[i] = i;
#pragma omp target teams distribute parallel for firstprivate(seed) map(from : out)
  for (int k = 0; k < N; k++)
    out[k] = seed[k % width];
  EXPECT(out[63], 23);

  for (int k = 0; k < N; k++)
    in[k] = k;
#pragma omp target map(to : in) map(from : out) map(running)
#pragma omp parallel for reduction(inscan, + : running)
  for (int k = 0; k < width; k++) {
    running += in[k];
#pragma omp scan inclusive(running)
    out[k] = running;
  }
  for (int k = 0; k < width; k++)
    EXPECT(out[k], k * (k + 1) / 2);
  EXPECT(running, 780);
}
