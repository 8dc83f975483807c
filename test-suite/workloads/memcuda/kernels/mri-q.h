/* Q(x), the sum over the samples of |phi(k)|^2 exp(i k.x): the convolution kernel of an iterative
   MRI reconstruction. */
#include "mri.h"

__global__ void square_magnitudes(const float2 *phi, float *power, int samples) {
  int s = blockIdx.x * THREADS + threadIdx.x;
  if (s < samples) power[s] = fmaf(phi[s].x, phi[s].x, phi[s].y * phi[s].y);
}

/* A thread for each voxel. The samples pass through shared memory, padded with ones of no power. */
__global__ void sum_q(const float *kx, const float *ky, const float *kz, const float *power,
                      int samples, const float *at, float2 *q, int voxels) {
  __shared__ float4 tile[THREADS];
  int v = blockIdx.x * THREADS + threadIdx.x, read = min(v, voxels - 1);
  float x = at[read], y = at[voxels + read], z = at[2 * voxels + read];
  float2 sum = {0, 0};
  for (int first = 0; first < samples; first += THREADS) {
    int s = first + threadIdx.x;
    tile[threadIdx.x] = s < samples ? make_float4(kx[s], ky[s], kz[s], power[s]) : float4{};
    __syncthreads();
#pragma unroll 8
    for (int t = 0; t < THREADS; t++) {
      float2 w = wave(tile[t], x, y, z);
      sum.x = fmaf(tile[t].w, w.x, sum.x);
      sum.y = fmaf(tile[t].w, w.y, sum.y);
    }
    __syncthreads();
  }
  if (v < voxels) q[v] = sum;
}
