// Inner loops that a group of threads shares give what one thread would, and those that they cannot share still do.
// REQUIRES: gpu
// RUN: %build %cc -O2 %s -o %t
// RUN: %run env BERTH_SIM_MULTIPROCESSORS=2 %report %t 2> %t.report
// RUN: %run grep -A1 -E ' (sparse_rows|normalise|of_both_levels|extremes|lockstep|few_rows):' %t.report | grep -c spread | grep -x 6
// RUN: %run grep -A1 -E ' (in_order|one_thread|through_array|in_phases|counts_threads|of_thread):' %t.report | not grep spread
// RUN: %run env BERTH_DISABLE=spread %t
#include "Inputs/check.h"

enum { ROWS = AT_SIZE(5003, 131), WIDTH = 45, SIZE = ROWS * WIDTH };
static int starts[ROWS + 1], values[SIZE], out[SIZE], sums[ROWS];

#define EACH_ROW for (int row = 0; row < ROWS; row++)
#define IN_ROW for (int at = starts[row]; at < starts[row + 1]; at++)

static void reset(void) {
  EACH_ROW starts[row + 1] = starts[row] + row * 7 % WIDTH;
  for (int at = 0; at < SIZE; at++)
    values[at] = at * 13 % 17 - 5, out[at] = 0;
}

static int row_sum(int row) {
  int sum = 0;
  IN_ROW sum += values[at];
  return sum;
}

static void sparse_rows(void) {
#pragma omp target teams distribute parallel for
  EACH_ROW {
    int sum = 100;
    IN_ROW sum += values[at] + out[at];
    sums[row] = sum;
  }
  EACH_ROW EXPECT(sums[row], 100 + row_sum(row));
}

// The second loop overwrites what the first has read, and what the team's code has read and written.
static void normalise(void) {
  EACH_ROW IN_ROW out[at] = values[at];
#pragma omp target teams distribute
  EACH_ROW if (starts[row] < starts[row + 1]) {
    int first = out[starts[row]]++, sum = 0;
#pragma omp parallel for reduction(+ : sum)
    IN_ROW sum += out[at];
#pragma omp parallel for
    IN_ROW out[at] = sum - first;
    out[starts[row + 1] - 1] += 1000;
  }
  EACH_ROW IN_ROW EXPECT(out[at], row_sum(row) + 1 - values[starts[row]] +
                                      1000 * (at + 1 == starts[row + 1]));
}

static void of_both_levels(void) {
  long total = 0, expected = 0, calls = 0;
#pragma omp target teams distribute reduction(+ : total) map(calls)
  EACH_ROW {
    total += 3;
#pragma omp parallel for reduction(+ : total)
    IN_ROW total += values[at];
#pragma omp atomic
    calls++;
  }
  EACH_ROW expected += 3 + row_sum(row);
  EXPECT(total, expected);
  EXPECT(calls, ROWS);
}

static void extremes(void) {
#pragma omp target teams distribute
  EACH_ROW {
    double most = -3, sign = 2;
#pragma omp parallel for reduction(max : most) reduction(* : sign)
    IN_ROW {
      most = values[at] > most ? values[at] : most;
      sign *= values[at] < 0 ? -1 : 1;
    }
    sums[row] = most * sign;
  }
  EACH_ROW {
    int most = -3, sign = 2;
    IN_ROW most = values[at] > most ? values[at] : most, sign *= values[at] < 0 ? -1 : 1;
    EXPECT(sums[row], most * sign);
  }
}

static void lockstep(void) {
#pragma omp target teams distribute parallel for
  EACH_ROW {
#pragma omp simd
    IN_ROW out[at] = 2 * values[at];
  }
  EACH_ROW IN_ROW EXPECT(out[at], 2 * values[at]);
}

// In any other order, the ones would not all be lost.
static void in_order(void) {
#pragma omp target teams distribute parallel for
  EACH_ROW {
    float sum = 1 << 24;
    IN_ROW sum += values[at] > 0;
    sums[row] = sum;
  }
  EACH_ROW EXPECT(sums[row], 1 << 24);
}

static void through_array(int width) {
#pragma omp target teams distribute
  EACH_ROW {
    int own[WIDTH];
#pragma omp parallel for
    for (int at = 0; at < width; at++)
      own[at] = values[row * WIDTH + at];
#pragma omp parallel for
    for (int at = 0; at < width; at++)
      out[row * WIDTH + at] = own[width - 1 - at];
  }
  EACH_ROW EXPECT(out[row * WIDTH], values[row * WIDTH + width - 1]);
}

static void in_phases(int phases) {
#pragma omp target teams distribute
  EACH_ROW {
    int own[16];
    for (int phase = 0; phase < phases; phase++)
#pragma omp parallel for
      for (int at = 0; at < 16; at++)
        if (phase == 0)
          own[at] = row + at;
        else
          out[row * WIDTH + at] = own[15 - at];
  }
  EACH_ROW EXPECT(out[row * WIDTH], row + 15);
}

static void counts_threads(void) {
#pragma omp target teams distribute
  EACH_ROW {
    int sum = 0;
#pragma omp parallel num_threads(4) reduction(+ : sum)
    {
      sum += 1000;
#pragma omp for
      IN_ROW sum += values[at];
    }
    sums[row] = sum;
  }
  EACH_ROW EXPECT(sums[row], 4000 + row_sum(row));
}

// Each row has a block.
static void few_rows(int rows) {
#pragma omp target teams distribute
  for (int row = 0; row < rows; row++) {
    double most = -9;
    long sum = 0;
#pragma omp parallel for reduction(+ : sum) reduction(max : most)
    for (int at = row; at < SIZE; at++)
      sum += values[at], most = values[at] > most ? values[at] : most;
    if (sums[row] == 1)
      sums[row] = sum + most;
#pragma omp parallel for
    for (int at = row; at < SIZE; at += rows)
      out[at] = sums[row];
  }
  long sum = 11;
  for (int at = 1; at < SIZE; at++)
    sum += values[at];
  EXPECT(out[SIZE / rows * rows - rows + 1], sum);
}

static void one_thread(int threads) {
#pragma omp target teams distribute
  EACH_ROW {
#pragma omp parallel for num_threads(threads)
    IN_ROW out[at] = at > starts[row] ? out[at - 1] + 1 : 0;
  }
  EACH_ROW IN_ROW EXPECT(out[at], at - starts[row]);
}

static void of_thread(void) {
  EACH_ROW sums[row] = 0;
#pragma omp target teams distribute thread_limit(64)
  EACH_ROW {
#pragma omp parallel num_threads(4)
    {
#pragma omp for
      IN_ROW out[at] = 1;
#pragma omp atomic
      sums[row]++;
    }
  }
  EACH_ROW EXPECT(sums[row], 4);
}

int main(int count, char **arguments) {
  reset();
  sparse_rows();
  normalise();
  of_both_levels();
  extremes();
  lockstep();
  in_order();
  through_array(WIDTH + 1 - count);
  in_phases(1 + count);
  counts_threads();
  one_thread(count);
  sums[0] = sums[1] = 1;
  few_rows(1 + count);
  of_thread();
}
