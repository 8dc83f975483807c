/* ../petri.cu with device pointers and copies written by hand. */
#include "../kernels/petri.h"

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
  Transition *d_net = on_device<Transition>(TRANSITIONS);
  unsigned *d_initial = on_device<unsigned>(PLACES), *d_results = on_device<unsigned>(size);
  COPY(d_initial, initial, PLACES);
  for (int b = 0; b < batches; b++) {
    COPY(d_net, nets + b * TRANSITIONS, TRANSITIONS);
    simulate<<<blocks, THREADS>>>(d_net, d_initial, d_results, trajectories, steps, b);
    COPY(all + b * size, d_results, size);
  }
  CHECK(cudaGetLastError());
  cudaFree(d_net), cudaFree(d_initial), cudaFree(d_results);
  double region = now() - begin, sum = hash_counts(all, size * batches);
  free(nets), free(all);
  return report(sum, region, now() - start);
}
