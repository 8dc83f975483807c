/* A blocked transpose through a gang-private tile, which belongs in shared memory. */
#include "../workload.h"
enum { TILE = 32 };

static void transpose(double *in, double *out, int n) {
#pragma acc parallel loop gang collapse(2) present(in[:n * n], out[:n * n])
  for (int top = 0; top < n; top += TILE)
    for (int left = 0; left < n; left += TILE) {
      double tile[TILE][TILE + 1];
#pragma acc loop vector collapse(2)
      for (int y = 0; y < TILE; y++)
        for (int x = 0; x < TILE; x++) tile[y][x] = in[(top + y) * n + left + x];
#pragma acc loop vector collapse(2)
      for (int y = 0; y < TILE; y++)
        for (int x = 0; x < TILE; x++) out[(left + y) * n + top + x] = tile[x][y];
    }
}

int main(int argc, char **argv) {
  int n = pick(argc, argv, 8192, 96);
  WARM_UP();
  double start = now(), region;
  double *in = malloc(sizeof(double) * n * n), *out = malloc(sizeof(double) * n * n);
  for (int i = 0; i < n * n; i++) in[i] = noise(i);

#pragma acc data copyin(in[:n * n]) copyout(out[:n * n])
  {
    double begin = now();
    for (int round = 0; round < 25; round++) {
      transpose(in, out, n);
      transpose(out, in, n);
    }
    transpose(in, out, n);
#pragma acc update self(out[:1])
    region = now() - begin;
  }
  double sum = checksum_d(out, n * n);
  free(in);
  free(out);
  return report(sum, region, now() - start);
}
