/* The histograms of the two-point angular correlation function: the angles between pairs of points
   on the sky, within the data (DD), between it and each random set (DR) and within each set (RR).
   Rounding is spelt out, so that compilers agree on every bin. */
#include "arrays.h"

/* BINS is a power of two, for the search. */
enum { BINS = 32, EDGES = BINS - 1, THREADS = 128 };

/* The cosines of angles from 0.1 to 90 degrees, evenly spaced in their logarithms. */
static void place_edges(float *edges) {
  for (int e = 0; e < EDGES; e++) edges[e] = cos(M_PI / 1800 * pow(900, e / (EDGES - 1.0)));
}

/* Unit vectors in the northern sky, in clusters of `together`, from the indices of noise() that
   start at `first`. */
static float3 *make_sky(long n, unsigned first, int together) {
  float3 *sky = (float3 *)malloc(sizeof(float3) * n);
  for (long i = 0; i < n; i++) {
    unsigned own = first + 4 * i, centre = first + 4 * (i - i % together);
    double z = 0.98 * noise(centre) + 0.02 * noise(own + 1), radius = sqrt(1 - z * z);
    double longitude = 2 * M_PI * noise(centre + 2) + 0.02 * noise(own + 3);
    sky[i] = make_float3(radius * cos(longitude), radius * sin(longitude), z);
  }
  return sky;
}

static float3 *make_data(int points) { return make_sky(points, 0, 16); }
static float3 *make_random_sets(int points, int sets) {
  return make_sky((long)points * sets, 4 * points, 1);
}

/* A thread pairs one point of `a` with those of `b`: with only the later ones if the two are the
   same set. Each block writes a histogram of its own. */
__global__ void count_pairs(const float3 *a, const float3 *b, int points, bool same,
                            const float *edges, unsigned *histograms) {
  __shared__ float3 tile[THREADS];
  __shared__ float cosines[EDGES];
  __shared__ unsigned counts[BINS][THREADS];
  int me = threadIdx.x, i = blockIdx.x * THREADS + me;
  if (me < EDGES) cosines[me] = edges[me];
  for (int bin = 0; bin < BINS; bin++) counts[bin][me] = 0;
  float3 p = a[min(i, points - 1)];
  for (int first = same ? i - me : 0; first < points; first += THREADS) {
    tile[me] = b[min(first + me, points - 1)];
    __syncthreads();
    for (int t = 0; t < min(points - first, (int)THREADS); t++) {
      float cosine = fmaf(p.x, tile[t].x, fmaf(p.y, tile[t].y, p.z * tile[t].z));
      int bin = 0;
      for (int half = BINS / 2; half; half /= 2)
        if (cosine < cosines[bin + half - 1]) bin += half;
      counts[bin][me] += i < points && (!same || first + t > i);
    }
    __syncthreads();
  }
  if (me >= BINS) return;
  unsigned sum = 0;
  for (int t = 0; t < THREADS; t++) sum += counts[me][(me + t) % THREADS];
  histograms[blockIdx.x * BINS + me] = sum;
}
