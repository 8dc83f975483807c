/* A Petri net at many rates: each batch maps its own blocks, and takes little of the GPU. */
#include "kernels/petri.h"

int main(int argc, char **argv) {
  int batches = pick(argc, argv, PETRI_BATCHES), steps = pick(argc, argv, PETRI_STEPS);
  int trajectories = pick(argc, argv, PETRI_TRAJECTORIES);
  int blocks = blocks_for(trajectories, THREADS);
  long size = (long)RESULTS * trajectories;
  WARM_UP();
  double start = now();
  unsigned initial[PLACES];
  mark_initially(initial);
  Transition *nets = make_nets(batches);
  unsigned *all = blank<unsigned>(size * batches);

  double begin = now();
#pragma memcuda map(initial)
#pragma memcuda update(initial)
  for (int b = 0; b < batches; b++) {
    Transition *net = nets + b * TRANSITIONS;
    unsigned *results = all + b * size;
#pragma memcuda map(net, sizeof(Transition) * TRANSITIONS, results, sizeof(unsigned) * size)
#pragma memcuda update(net)
    simulate<<<blocks, THREADS>>>(net, initial, results, trajectories, steps, b);
#pragma memcuda update(results)
#pragma memcuda unmap(net, results)
  }
#pragma memcuda unmap(initial)
  double region = now() - begin, sum = hash_counts(all, size * batches);
  free(nets), free(all);
  return report(sum, region, now() - start);
}
