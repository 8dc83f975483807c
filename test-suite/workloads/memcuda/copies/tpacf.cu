/* ../tpacf.cu with device pointers and copies written by hand. */
#include "../kernels/tpacf.h"

int main(int argc, char **argv) {
  int sets = pick(argc, argv, TPACF_SETS), points = pick(argc, argv, TPACF_POINTS);
  int blocks = blocks_for(points, THREADS);
  long size = (long)blocks * BINS, counts = size * (1 + 2 * sets);
  WARM_UP();
  double start = now();
  float edges[EDGES];
  place_edges(edges);
  float3 *data = make_data(points), *randoms = make_random_sets(points, sets);
  unsigned *all = blank<unsigned>(counts);

  double begin = now();
  float *d_edges = on_device<float>(EDGES);
  float3 *d_data = on_device<float3>(points), *d_set = on_device<float3>(points);
  unsigned *d_counts = on_device<unsigned>(2 * size);
  COPY(d_edges, edges, EDGES);
  COPY(d_data, data, points);
  count_pairs<<<blocks, THREADS>>>(d_data, d_data, points, true, d_edges, d_counts);
  COPY(all, d_counts, size);
  for (long s = 0; s < sets; s++) {
    COPY(d_set, randoms + s * points, points);
    count_pairs<<<blocks, THREADS>>>(d_data, d_set, points, false, d_edges, d_counts);
    count_pairs<<<blocks, THREADS>>>(d_set, d_set, points, true, d_edges, d_counts + size);
    COPY(all + (1 + 2 * s) * size, d_counts, 2 * size);
  }
  CHECK(cudaGetLastError());
  cudaFree(d_edges), cudaFree(d_data), cudaFree(d_set), cudaFree(d_counts);
  double region = now() - begin, sum = hash_counts(all, counts);
  free(data), free(randoms), free(all);
  return report(sum, region, now() - start);
}
