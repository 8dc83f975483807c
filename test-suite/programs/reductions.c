// RUN: %build %cc -O2 %s -o %t
// RUN: %build %cc -O2 %s -o %t.apart --berth-disable=all
// RUN: %build %cc -O0 %s -o %t.debug
// RUN: %run %t
// RUN: %run %t.apart
// RUN: %run %t.debug
#include "Inputs/check.h"

static void combined(long n, int teams, int threads) {
  long sum = 10;
  int most = -1;
  char any = 0;
  double least = 1e9;
#pragma omp target teams distribute parallel for num_teams(teams) thread_limit(threads)            \
    reduction(+ : sum) reduction(max : most) reduction(|| : any) reduction(min : least)
  for (long i = 0; i < n; i++) {
    sum += i;
    most = i > most ? i : most;
    any = any || i == n - 1;
    least = n - i < least ? n - i : least;
  }
  EXPECT(sum, 10 + n * (n - 1) / 2);
  EXPECT(most, n - 1);
  EXPECT(any, n > 0);
  EXPECT(least, n ? 1 : 1e9);
}

static void fewer_threads_than_the_block(int threads) {
  int sum = 0, inner = 0;
#pragma omp target teams distribute parallel for thread_limit(128) num_threads(threads)            \
    reduction(+ : sum)
  for (int i = 0; i < 5000; i++)
    sum++;
  EXPECT(sum, 5000);
#pragma omp target map(inner) thread_limit(128)
  for (int round = 0; round < 3; round++) {
#pragma omp parallel for num_threads(threads + round) reduction(+ : inner)
    for (int i = 0; i < 1000; i++)
      inner++;
  }
  EXPECT(inner, 3000);
}

static void nested(void) {
  int sum = 0, serial = 0;
  unsigned most = 0;
#pragma omp target teams distribute reduction(+ : sum)
  for (int i = 0; i < 300; i++) {
    sum += 2;
#pragma omp parallel for reduction(+ : sum)
    for (int j = 0; j < 200; j++)
      sum++;
  }
  EXPECT(sum, 300 * 202);
#pragma omp target teams distribute reduction(+ : serial)
  for (int i = 0; i < 10000; i++)
    serial++;
  EXPECT(serial, 10000);
  // Each team sums over its threads, and the largest sum wins.
#pragma omp target teams num_teams(1) reduction(max : most)
#pragma omp parallel for reduction(+ : most)
  for (int i = 0; i < 500; i++)
    most++;
  EXPECT(most, 500);
}

// Values that are no whole number of words, beside one another.
static void odd_sizes(int threads) {
  unsigned char three[3] = {}, seven[7] = {}, eleven[11] = {};
  short five[5] = {};
#pragma omp target teams distribute parallel for thread_limit(threads)                             \
    reduction(+ : three, five, seven, eleven)
  for (int i = 0; i < 3 * 5 * 7 * 11; i++)
    three[i % 3]++, five[i % 5]++, seven[i % 7]++, eleven[i % 11]++;
  for (int i = 0; i < 11; i++) {
    EXPECT(three[i % 3], 5 * 7 * 11 % 256);
    EXPECT(five[i % 5], 3 * 7 * 11);
    EXPECT(seven[i % 7], 3 * 5 * 11);
    EXPECT(eleven[i], 3 * 5 * 7);
  }
}

int main(void) {
  const int sizes[] = {0, 1, 1000, 30001}, teams[] = {1, 2, 300}, threads[] = {1, 33, 256};
  for (int i = 0; i < 36; i++)
    combined(sizes[i % 4], teams[i / 4 % 3], threads[i / 12]);
  fewer_threads_than_the_block(1);
  fewer_threads_than_the_block(31);
  fewer_threads_than_the_block(64);
  nested();
  odd_sizes(32);
  odd_sizes(200);
}
