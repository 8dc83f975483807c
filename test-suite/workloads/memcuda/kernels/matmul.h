/* The product of two square matrices, through tiles in shared memory. */
#include "arrays.h"

/* A block of SIDE x SIDE threads makes TILE x TILE elements, so each thread makes PATCH x PATCH. */
enum { SIDE = 16, PATCH = 4, TILE = SIDE * PATCH };

__global__ void multiply(const float *a, const float *b, float *c, int n) {
  __shared__ float as[TILE][SIDE], bs[SIDE][TILE];
  int x = threadIdx.x, y = threadIdx.y;
  long top = blockIdx.y * TILE + y, left = blockIdx.x * TILE + x;
  float sums[PATCH][PATCH] = {};
  for (long k = 0; k < n; k += SIDE) {
    for (int p = 0; p < PATCH; p++) {
      long row = top + p * SIDE, column = left + p * SIDE;
      as[y + p * SIDE][x] = row < n && k + x < n ? a[row * n + k + x] : 0;
      bs[y][x + p * SIDE] = k + y < n && column < n ? b[(k + y) * n + column] : 0;
    }
    __syncthreads();
#pragma unroll
    for (int t = 0; t < SIDE; t++)
      for (int p = 0; p < PATCH; p++)
        for (int q = 0; q < PATCH; q++)
          sums[p][q] = fmaf(as[y + p * SIDE][t], bs[t][x + q * SIDE], sums[p][q]);
    __syncthreads();
  }
  for (int p = 0; p < PATCH; p++)
    for (int q = 0; q < PATCH; q++) {
      long row = top + p * SIDE, column = left + q * SIDE;
      if (row < n && column < n) c[row * n + column] = sums[p][q];
    }
}
