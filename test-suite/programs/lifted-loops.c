// Every kind of loop and clause that --berth-auto lifts runs on the device, and gives the host's result.
//
// RUN: %build %cc --berth-auto -O2 %s -lm -latomic -o %t
// RUN: %build %cc --berth-auto -O0 -g %s -lm -latomic -o %t.debug
// RUN: %build %cc --berth-auto -O3 -g --berth-disable=all %s -lm -latomic -o %t.off
// RUN: %run %lifted %t | FileCheck %s --implicit-check-not=because
// RUN: %run %lifted %t.debug | FileCheck %s --implicit-check-not=because
// RUN: %run %lifted %t.off | FileCheck %s --implicit-check-not=because
// CHECK: device both host region
//
// The same loops as the host's threads run them for the runtime.
// RUN: %run %lifted BERTH_AUTO= BERTH_START_SECONDS=1000 %t | FileCheck %s --check-prefix=HOST
// RUN: %run %lifted BERTH_AUTO= BERTH_START_SECONDS=1000 OMP_NUM_THREADS=7 %t.debug
// HOST: launches 0
// HOST: because the device would not have been quicker

#include "Inputs/show.h"
#include <complex.h>
#include <limits.h>
#include <math.h>
#include <omp.h>
#include <string.h>

enum { N = 1003 };

static double twice(double x) { return 2 * x; }

static void orphaned(double *a, int n) {
#pragma omp for
  for (int i = 0; i < n; i++)
    a[i] = twice(a[i]) + i / 5 + i / 25 + "word"[i % 4];
#pragma omp for collapse(2)
  for (int i = 0; i < n / 10; i++)
    for (int j = 0; j < 10; j++)
      a[i * 10 + j] += i / 4 + j / 3 + j / 2;
}

static void schedules(double *a, int n) {
#pragma omp parallel for
  for (int i = n - 1; i >= 0; i -= 3)
    a[i] += i;
#pragma omp parallel for schedule(static, 5) num_threads(3)
  for (unsigned i = 2; i < (unsigned)n; i++)
    a[i] += 1;
#pragma omp parallel for schedule(dynamic) if (n > 10) proc_bind(close)
  for (size_t i = 0; i < (size_t)n; i += 2) {
    if (i % 6 == 0)
      continue;
    a[i] += 2;
  }
#pragma omp parallel for simd schedule(guided, 4)
  for (long i = -5; i < n - 5; i++)
    a[i + 5] += 3;
#pragma omp parallel for schedule(runtime)
  for (double *p = a; p < a + n; p++)
    *p += 4;
#pragma omp parallel
  orphaned(a, n);
  SHOW(a, n);
}

static void collapsed(double *a, int n) {
#pragma omp parallel for collapse(2)
  for (int i = 1; i < n / 20; i++)
    for (int j = 19; j > 2; j -= 2)
      a[i * 20 + j] = i - j;
#pragma omp parallel for collapse(3) schedule(dynamic, 7)
  for (int i = 0; i < 5; i++)
    for (long j = 0; j < n / 100; j++)
      for (short k = 0; k < 7; k++)
        a[(k * (n / 100) + j) * 5 + i] += 100 * i + 10 * j + k;
#pragma omp parallel for collapse(2)
  for (int i = 0; i < 30; i++)
    for (int j = i; j < 30; j++)
      a[i * 30 + j] += 1;
  SHOW(a, n);
}

static void privates(double *a, int n) {
  int i, step = 3, last = -1, place = 1, window[4] = {1, 2, 3, 4};
  double t, row[3], sum = 0;
  struct {
    float x;
    char y;
  } pair = {2, 5};
#pragma omp parallel for private(t) firstprivate(step, window, pair) lastprivate(i, last, row)
  for (i = 0; i < n; i++) {
    double scratch[8];
    for (int k = 0; k < 8; k++)
      scratch[k] = k * a[i];
    t = scratch[i % 8] + window[i % 4] * pair.x + pair.y;
    a[i] = t + step;
    last = 2 * i;
    for (int k = 0; k < 3; k++)
      row[2 - k] = t + k;
  }
  SHOW_NUMBER(i + 10000 * last);
  SHOW(row, 3);
#pragma omp parallel for collapse(2) lastprivate(last) reduction(+ : sum)
  for (int x = 0; x < 9; x++)
    for (int y = 0; y < n / 9; y++) {
      last = x + y;
      sum += a[last];
    }
#pragma omp parallel for linear(place : 2)
  for (int k = 0; k < n / 2; k++) {
    a[place] = k;
    place += 2;
  }
  SHOW_NUMBER(last + sum + place);
  SHOW(a, n);
}

typedef struct {
  double least;
  int count;
} Tally;
static Tally both(Tally one, Tally other) {
  return (Tally){fmin(one.least, other.least), one.count + other.count};
}
#pragma omp declare reduction(tally:Tally : omp_out = both(omp_out, omp_in))                       \
    initializer(omp_priv = {1e9, 0})

static void reductions(const double *a, int n) {
  double sum = 5, most = -1, product = 3;
  float least = 1e9;
  long bits = 0, counts[23] = {7};
  char all = 1, any = 0;
  double complex turned = I;
  Tally tally = {99, 3};
#pragma omp parallel for reduction(+ : sum, counts, turned) reduction(max : most)                  \
    reduction(min : least) reduction(* : product) reduction(^ : bits) reduction(&& : all)          \
    reduction(|| : any) reduction(tally : tally)
  for (int i = 0; i < n; i++) {
    sum += a[i];
    most = fmax(most, a[i] + i);
    least = a[i] - i < least ? a[i] - i : least;
    product *= i % 100 ? 1 : 2;
    bits ^= (long)i << 20;
    all = all && a[i] >= 0;
    any = any || i == 77;
    counts[(int)a[i]]++;
    turned += __builtin_complex((double)i, a[i]);
    tally.least = fmin(tally.least, a[i] + i), tally.count += a[i] > 5;
  }
  double results[] = {sum, most, least, product, bits, all, any, creal(turned), cimag(turned)};
  SHOW(results, 9);
  SHOW_NUMBER(tally.least + tally.count);
  long *section = counts;
#pragma omp parallel for reduction(+ : section[2 : 5])
  for (int i = 0; i < n; i++)
    section[2 + i % 5] += i;
  SHOW(counts, 23);
#pragma omp parallel reduction(+ : sum)
  for (int round = 0; round < 3; round++) {
#pragma omp for nowait
    for (int i = 0; i < n * round / 2; i++)
      sum += a[i];
#pragma omp for
    for (int i = 0; i < n; i++)
      sum += round;
  }
  SHOW_NUMBER(sum);
}

static void updates(const double *a, int n) {
  int bins[23] = {0}, next = 0, most = 0, seen[N] = {0};
  double total = 0, by_hand = 0, largest = 0, shifted = 1;
#pragma omp parallel for
  for (int i = 0; i < n; i++) {
    int mine;
#pragma omp atomic
    bins[(int)a[i]]++;
#pragma omp atomic
    total += a[i];
#pragma omp atomic
    shifted *= i % 200 ? 1 : 2;
#pragma omp atomic capture
    mine = next++;
    seen[mine] = 1;
  }
#pragma omp parallel for
  for (int i = 0; i < n; i++) {
#pragma omp critical(named)
    if (i + a[i] > most)
      most = i + a[i];
  }
#pragma omp parallel
  {
    double own = 0, own_largest = 0;
    int own_bins[23] = {0};
#pragma omp for
    for (int i = 0; i < n; i++) {
      own += a[i];
      own_bins[(int)a[i]] += 2;
      if (a[i] > own_largest)
        own_largest = a[i];
    }
#pragma omp atomic
    by_hand += own;
#pragma omp critical
    {
      largest = fmax(largest, own_largest);
      for (int k = 0; k < 23; k++)
        bins[k] += own_bins[k];
    }
  }
  double results[] = {total, next, most, by_hand, largest, shifted};
  SHOW(results, 6);
  SHOW(bins, 23);
  SHOW(seen, n);
}

static void several_loops(double *a, double *b, int n) {
  double sum = 0;
  int rounds = 0;
#pragma omp parallel num_threads(2)
  {
    double *from = a, *to = b;
#pragma omp master
    printf("%d threads\n", omp_get_num_threads());
    while (rounds < 4) {
#pragma omp single
      sum = 0;
#pragma omp for reduction(+ : sum)
      for (int i = 0; i < n; i++)
        sum += from[i];
#pragma omp for
      for (int i = 0; i < n; i++)
        to[i] = fmod(from[(i + 1) % n] + sum, 97);
      double *other = from;
      from = to, to = other;
#pragma omp single
      printf("round %d: %g\n", rounds++, sum + from[5]);
    }
  }
  SHOW(a, n);
  SHOW(b, n);
}

static void library(double *a, double *b, int n) {
#pragma omp parallel for
  for (int i = 0; i < n; i++) {
    double x = a[i] / 8 + 0.1;
    float y = sinf(x) * expf(-x);
    a[i] = round(100 * (exp(x / 9) + log(x) + pow(x, 0.3) + atan2(x, 2) + cos(x) + y)) + lround(x);
    b[i] = sqrt(x) * 1.1 + 0.7 / x + floor(x) + abs(3 - i);
  }
  SHOW(a, n);
  SHOW(b, n);
#pragma omp parallel for
  for (int i = 0; i < n / 10; i++) {
    memcpy(b + 10 * i, a + 10 * i, (i % 5) * sizeof *a);
    memset(b + 10 * i + 5, 0, 16);
  }
  SHOW(b, n);
}

int main(int argc, char **argv) {
  int n = N + argc - 1;
  schedules(numbers(n, 1), n);
  collapsed(numbers(n, 2), n);
  privates(numbers(n, 3), n);
  reductions(numbers(n, 4), n);
  updates(numbers(n, 5), n);
  several_loops(numbers(n, 6), numbers(n, 7), n);
  library(numbers(n, 8), numbers(n, 9), n);
  for (n = 0; n < 2; n++)
    reductions(numbers(n, 4), n);
}
