// Inner loops of a lifted loop get threads where the launch finds them independent, and private arrays of any size
// go to the device's memory.
//
// RUN: %build %cxx --berth-auto -Werror -O2 %s -o %t
// RUN: %build %cxx --berth-auto -O0 -g %s -o %t.debug
// RUN: %run env OMP_NUM_THREADS=3 OMP_WAIT_POLICY=passive %lifted %t | FileCheck %s
// RUN: %run env OMP_NUM_THREADS=3 OMP_WAIT_POLICY=passive %lifted %t.debug | FileCheck %s
// RUN: %run env OMP_NUM_THREADS=3 BERTH_AUTO=always BERTH_REPORT=%t.json %t
// RUN: %run %python %S/Inputs/spread_launches.py %t.json | FileCheck %s --check-prefix=SPREAD
// RUN: %run env OMP_NUM_THREADS=3 BERTH_DISABLE=spread %lifted %t

#include "Inputs/show.h"

#define APART __attribute__((noinline)) static
#define UP_TO(name, count) for (int name = 0; name < (count); name++)
#define PLANES _Pragma("omp parallel for") UP_TO(k, 5)
enum { N = 24, CELLS = 5 * N * N };
typedef double (*Grid)[N][N];

// CHECK-LABEL: host region
// CHECK-NEXT: 3 0 0 a_shifted:
// SPREAD: a_shifted 2 of 3
APART void a_shifted(Grid to, Grid from, int n, int by) {
  PLANES UP_TO(j, n - by) UP_TO(i, n) {
    to[k][j + by][i] += from[k][j][i];
    to[k][j + by][i] /= from[k][j][i] < 0 ? 3 : 2;
  }
}

// A recurrence along one loop leaves the other.
// CHECK: 1 0 0 b_sweep:
// SPREAD: b_sweep 1 of 1
APART void b_sweep(Grid a, int n, int same) {
  PLANES {
    UP_TO(i, same) a[k][0][i] = i;
    UP_TO(j, n - 1) UP_TO(i, n) a[k][j + 1][i] += a[k][j][i] / 4;
  }
}

// CHECK-NEXT: 2 0 0 c_lines:
// SPREAD-NEXT: c_lines 2 of 3
APART void c_lines(Grid a, int n, int step) {
  PLANES {
    double line[4000];
    UP_TO(j, n) {
      UP_TO(i, n) if (j == 0 || i % step == 0) line[i] = a[k][j][i];
      UP_TO(i, n) a[k][j][i] += line[n - 1 - i] / 2;
    }
  }
}

// The threads of an iteration share its plane.
// CHECK-NEXT: 2 0 0 d_plane:
// SPREAD-NEXT: d_plane 1 of 2
APART void d_plane(Grid a, int n, int by) {
  PLANES {
    double plane[2 * N][600];
    UP_TO(j, n) plane[j][0] = a[k][j][1];
    UP_TO(j, n - by) a[k][j][3] += plane[j + by][0];
  }
}

// One thread adds up the biases.
// CHECK-NEXT: 2 0 0 e_around:
// SPREAD-NEXT: e_around 1 of 2
APART void e_around(Grid weights, Grid inputs, double *biases, int n) {
  PLANES UP_TO(t, 3) {
    const double factor = inputs[k][t][0];
    biases[k * N * N] += factor;
    UP_TO(i, n) weights[k][0][i] += factor * inputs[k][t][i];
  }
}

// CHECK-NEXT: 1 0 0 f_sum_around:
// SPREAD-NEXT: f_sum_around 0 of 1
APART void f_sum_around(Grid a, double *sums, int n) {
  PLANES {
    sums[k] += 1;
    UP_TO(j, n) a[k][j][0] += sums[k], a[k][j][1] -= 1;
  }
}

// Its variables take more than one launch may have.
// CHECK-NEXT: 1 0 0 g_in_parts:
// SPREAD-NEXT: g_in_parts 0 of 2
APART void g_in_parts(double *a, int n) {
#pragma omp parallel for
  UP_TO(i, 70000) {
    double own[1100];
    own[i % 1100] = i, own[(i + n) % 1100] = 1;
    if (i % 50 == 0)
      a[i / 50] += own[i % 1100];
  }
}

// With an odd step, an iteration reads what an earlier one has written.
// CHECK-NEXT: 1 0 1 h_unproved:
// CHECK-NEXT: because an iteration reads scratch space that it has not written
APART void h_unproved(double *a, int step) {
  float own[16];
#pragma omp parallel for private(own) schedule(static, 8)
  UP_TO(i, 64) {
    for (int k = 0; k < 16; k += i % 8 ? step : 1)
      own[k] = i + k;
    a[i] += own[2 * (i % 8)];
  }
}

// The second loop may read what the first has left.
// CHECK-NEXT: 0 0 2 i_left_over:
APART void i_left_over(double *a, int step) {
#pragma omp parallel
  {
    double own[8];
#pragma omp for schedule(static, 8)
    UP_TO(i, 24) own[i % 8] = a[i], a[i] += own[i % 8 / step * step];
#pragma omp for schedule(static, 8)
    UP_TO(i, 24) a[i] += own[7 - i % 8], own[i % 8] = 1;
  }
}

// LLVM can count this loop only while nothing in it may fail.
// CHECK: 1 0 0 j_narrow_counter:
APART void j_narrow_counter(Grid a, size_t n) {
  PLANES {
    double *own = (double *)malloc(n * sizeof *own);
    for (unsigned j = 0; j < n; j++)
      own[j] = a[k][j][0];
    for (unsigned j = 0; j < n; j++)
      a[k][j][1] += own[j];
    free(own);
  }
}

// The stack has room for one such frame.
// CHECK-NEXT: 1 0 0 k_large_frame:
APART void k_large_frame(double *a, int n) {
#pragma omp parallel
  {
#pragma omp for
    UP_TO(i, N) a[i] += i;
#pragma omp master
    {
      double large[640000];
      UP_TO(i, N) large[i * 9000] = a[i];
      a[0] = large[(n - 1) * 9000];
    }
  }
}

int main(int argc, char **) {
  const int n = N - 1 + argc;
  double *cells = numbers(CELLS, 1), *others = numbers(CELLS, 2);
  const Grid a = (Grid)cells, b = (Grid)others;
  a_shifted(a, b, n, 1), a_shifted(a, a, n, 3), a_shifted(a, a, n, 0);
  SHOW(cells, CELLS);
  b_sweep(a, n, n - 2);
  SHOW(cells, CELLS);
  c_lines(a, n, 1), c_lines(a, n, 2);
  SHOW(cells, CELLS);
  d_plane(a, n, 0), d_plane(a, n, 3);
  SHOW(cells, CELLS);
  e_around(a, b, &a[0][1][0], n), e_around(a, b, &a[0][0][2], n);
  SHOW(cells, CELLS);
  f_sum_around(a, others, n);
  SHOW(cells, CELLS);
  g_in_parts(cells, n);
  SHOW(cells, CELLS);
  h_unproved(cells, 2), h_unproved(cells, 3);
  SHOW(cells, CELLS);
  i_left_over(cells, 1 + argc), j_narrow_counter(a, n), k_large_frame(cells, n);
  SHOW(cells, CELLS);
}
