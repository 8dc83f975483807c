/* Jacobi relaxation with no data region: both grids cross the bus at every kernel. */
#include "../workload.h"

static double relax(double *u, double *next, int n) {
  double change = 0;
#pragma acc parallel loop collapse(2) reduction(+ : change) copy(u[:n * n], next[:n * n])
  for (int i = 1; i < n - 1; i++)
    for (int j = 1; j < n - 1; j++) {
      int at = i * n + j;
      next[at] = 0.25 * (u[at - n] + u[at + n] + u[at - 1] + u[at + 1]);
      change += fabs(next[at] - u[at]);
    }
  return change;
}

int main(int argc, char **argv) {
  int n = pick(argc, argv, 2048, 128);
  WARM_UP();
  double start = now();
  double *u = malloc(sizeof(double) * n * n), *next = malloc(sizeof(double) * n * n);
  for (int i = 0; i < n * n; i++) u[i] = next[i] = noise(i);

  double begin = now(), change = 1;
  for (int step = 0; step < 100 && change > 1e-9; step++) {
    change = relax(u, next, n);
    double *old = u;
    u = next;
    next = old;
    if (step % 25 == 0) fprintf(stderr, "step %d: change %.4g\n", step, change);
  }
  double region = now() - begin, sum = checksum_d(u, n * n) + change;
  free(u);
  free(next);
  return report(sum, region, now() - start);
}
