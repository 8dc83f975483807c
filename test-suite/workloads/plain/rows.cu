/* rows.c with flat arrays. As there, the region has the driver's start in it. */
#include "../workload.h"

__global__ void relax(const double *__restrict__ u, double *__restrict__ next, int n, double *change) {
  int j = 1 + blockIdx.x * blockDim.x + threadIdx.x;
  double mine = 0;
  for (int i = 1 + blockIdx.y; i < n - 1 && j < n - 1; i += gridDim.y) {
    int at = i * n + j;
    next[at] = 0.25 * (u[at - n] + u[at + n] + u[at - 1] + u[at + 1]);
    mine = fmax(mine, fabs(next[at] - u[at]));
  }
  for (int d = 16; d; d /= 2) mine = fmax(mine, __shfl_down_sync(~0u, mine, d));
  /* Doubles that are not negative are in the order of their bits. */
  if (threadIdx.x % 32 == 0) atomicMax((long long *)change, __double_as_longlong(mine));
}

__global__ void copy(const double *__restrict__ next, double *__restrict__ u, int n) {
  int j = 1 + blockIdx.x * blockDim.x + threadIdx.x;
  for (int i = 1 + blockIdx.y; i < n - 1 && j < n - 1; i += gridDim.y) u[i * n + j] = next[i * n + j];
}

int main(int argc, char **argv) {
  int n = pick(argc, argv, 4096, 200), steps = pick(argc, argv, 3000, 20);
  double start = now(), change, sum = 0;
  double *u = (double *)malloc(sizeof(double) * n * n);
  for (int i = 0; i < n * n; i++) u[i] = noise(i);

  double begin = now();
  double *du = on_device<double>(n * n), *dnext = on_device<double>(n * n), *dchange = on_device<double>(1);
  COPY(du, u, n * n);
  dim3 grid((n + 255) / 256, 264);
  for (int step = 0; step < steps; step++) {
    cudaMemsetAsync(dchange, 0, sizeof(double));
    relax<<<grid, 256>>>(du, dnext, n, dchange);
    copy<<<grid, 256>>>(dnext, du, n);
  }
  COPY(&change, dchange, 1);
  COPY(u, du, n * n);
  FINISH();
  double region = now() - begin;
  for (int i = 0; i < n; i++) sum += (1 + i % 7) * checksum_d(u + i * n, n);
  return report(sum + change, region, now() - start);
}
