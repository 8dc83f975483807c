/* F^H d, the sum over the samples of conj(phi(k)) d(k) exp(i k.x): the right-hand side of an
   iterative MRI reconstruction. */
#include "mri.h"

struct Points {
  const float *x, *y, *z;
  int count;
};

static Points points_of(const float *all, int count) {
  return {all, all + count, all + 2 * count, count};
}

/* What the scanner measured at each sample. */
static float2 *make_data(int samples) {
  return (float2 *)random_floats(2L * samples, 5 * samples, -1, 1);
}

/* Multiplies the data by conj(phi), in place. */
__global__ void weigh(const float2 *phi, float2 *data, int samples) {
  int s = blockIdx.x * THREADS + threadIdx.x;
  if (s >= samples) return;
  float2 p = phi[s], d = data[s];
  data[s] = make_float2(fmaf(p.x, d.x, p.y * d.y), fmaf(p.x, d.y, -p.y * d.x));
}

/* A thread for each voxel. The samples pass through shared memory, padded with zeros. */
__global__ void sum_fhd(Points k, const float2 *data, Points voxels, float2 *image) {
  __shared__ float4 places[THREADS];
  __shared__ float2 values[THREADS];
  int v = blockIdx.x * THREADS + threadIdx.x, read = min(v, voxels.count - 1);
  float x = voxels.x[read], y = voxels.y[read], z = voxels.z[read];
  float2 sum = {0, 0};
  for (int first = 0; first < k.count; first += THREADS) {
    int s = first + threadIdx.x;
    places[threadIdx.x] = s < k.count ? make_float4(k.x[s], k.y[s], k.z[s], 0) : float4{};
    values[threadIdx.x] = s < k.count ? data[s] : float2{};
    __syncthreads();
#pragma unroll 8
    for (int t = 0; t < THREADS; t++) {
      float2 w = wave(places[t], x, y, z), d = values[t];
      sum.x = fmaf(d.x, w.x, fmaf(-d.y, w.y, sum.x));
      sum.y = fmaf(d.x, w.y, fmaf(d.y, w.x, sum.y));
    }
    __syncthreads();
  }
  if (v < voxels.count) image[v] = sum;
}
