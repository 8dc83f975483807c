/* Conjugate gradients on a sparse matrix, with a proper data region: gathers and reductions. */
#include "../grid_matrix.h"

static double dot(double *a, double *b, int n) {
  double sum = 0;
#pragma acc parallel loop reduction(+ : sum) present(a[:n], b[:n])
  for (int i = 0; i < n; i++) sum += a[i] * b[i];
  return sum;
}

static void combine(double *out, double *a, double scale, double *b, int n) {
#pragma acc parallel loop present(out[:n], a[:n], b[:n])
  for (int i = 0; i < n; i++) out[i] = a[i] + scale * b[i];
}

static void multiply(int *row, int *col, double *val, double *x, double *y, int n) {
#pragma acc parallel loop present(row[:n + 1], col[:row[n]], val[:row[n]], x[:n], y[:n])
  for (int i = 0; i < n; i++) {
    y[i] = 0;
    for (int k = row[i]; k < row[i + 1]; k++) y[i] += val[k] * x[col[k]];
  }
}

int main(int argc, char **argv) {
  int side = pick(argc, argv, 128, 12), steps = pick(argc, argv, 300, 20), n = side * side * side;
  WARM_UP();
  double start = now(), region;
  int *row = malloc(sizeof(int) * (n + 1)), *col = malloc(sizeof(int) * 7 * n);
  double *val = malloc(sizeof(double) * 7 * n), *x = calloc(n, sizeof(double));
  double *r = malloc(sizeof(double) * n), *p = malloc(sizeof(double) * n), *q = malloc(sizeof(double) * n);
  int entries = grid_matrix(side, row, col, val);
  for (int i = 0; i < n; i++) r[i] = p[i] = noise(i);

#pragma acc data copyin(row[:n + 1], col[:entries], val[:entries], r[:n], p[:n]) create(q[:n]) copy(x[:n])
  {
    double begin = now(), residual = dot(r, r, n);
    for (int step = 0; step < steps; step++) {
      multiply(row, col, val, p, q, n);
      double alpha = residual / dot(p, q, n), before = residual;
      combine(x, x, alpha, p, n);
      combine(r, r, -alpha, q, n);
      residual = dot(r, r, n);
      combine(p, r, residual / before, p, n);
    }
#pragma acc update self(x[:1])
    region = now() - begin;
  }
  double sum = checksum_d(x, n);
  free(row), free(col), free(val), free(x), free(r), free(p), free(q);
  return report(sum, region, now() - start);
}
