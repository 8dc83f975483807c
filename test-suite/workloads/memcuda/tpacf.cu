/* Angular correlation: remap moves three blocks from set to set, and no launch fills the GPU. */
#include "kernels/tpacf.h"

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
  float3 *set = randoms;
  unsigned *dd = all, *dr = dd + size, *rr = dr + size;
#pragma memcuda map(edges)
#pragma memcuda map(data, sizeof(float3) * points, dd, sizeof(unsigned) * size)
#pragma memcuda update(edges, data)
  count_pairs<<<blocks, THREADS>>>(data, data, points, true, edges, dd);
#pragma memcuda update(dd)
#pragma memcuda map(set, sizeof(float3) * points)
#pragma memcuda map(dr, sizeof(unsigned) * size, rr, sizeof(unsigned) * size)
  for (long s = 0; s < sets; s++) {
    set = randoms + s * points, dr = all + (1 + 2 * s) * size, rr = dr + size;
#pragma memcuda remap(set, dr, rr)
#pragma memcuda update(set)
    count_pairs<<<blocks, THREADS>>>(data, set, points, false, edges, dr);
    count_pairs<<<blocks, THREADS>>>(set, set, points, true, edges, rr);
#pragma memcuda update(dr, rr)
  }
#pragma memcuda unmap(edges, data, set, dd, dr, rr)
  double region = now() - begin, sum = hash_counts(all, counts);
  free(data), free(randoms), free(all);
  return report(sum, region, now() - start);
}
