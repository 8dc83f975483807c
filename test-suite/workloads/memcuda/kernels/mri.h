/* A scan that samples k-space off the grid, for mri-q and mri-fhd. An array of points holds every
   x, then every y, then every z. Rounding is spelt out, so that compilers agree on it. */
#include "arrays.h"

enum { THREADS = 256 };

/* A cube of voxels, one unit wide, around the origin. */
static float *make_voxels(int side) {
  int n = side * side * side;
  float *at = (float *)malloc(sizeof(float) * 3 * n);
  for (int i = 0; i < n; i++) {
    at[i] = (float)(i % side) / side - 0.5f;
    at[n + i] = (float)(i / side % side) / side - 0.5f;
    at[2 * n + i] = (float)(i / side / side) / side - 0.5f;
  }
  return at;
}

/* Where the samples lie, in radians per unit, up to the highest frequency that the voxels hold. */
static float *make_trajectory(int samples, int side) {
  return random_floats(3L * samples, 0, -M_PI * side, M_PI * side);
}

/* The Fourier transform of a voxel's shape, at each sample. */
static float2 *make_phi(int samples) {
  return (float2 *)random_floats(2L * samples, 3 * samples, -1, 1);
}

/* exp(i k.x) */
static __device__ float2 wave(float4 k, float x, float y, float z) {
  float phase = fmaf(k.x, x, fmaf(k.y, y, k.z * z));
  return make_float2(__cosf(phase), __sinf(phase));
}
