/* The Coulomb potential on a grid: the atoms are an array, so their map needs no size. */
#include "kernels/coulomb.h"

int main(int argc, char **argv) {
  int side = pick(argc, argv, COULOMB_SIDE), count = pick(argc, argv, COULOMB_ATOMS);
  long points = (long)side * side * side;
  WARM_UP();
  double start = now();
  static Atom atoms[COULOMB_ATOMS.full];
  place_atoms(atoms, count, side);
  float *grid = blank<float>(points);

  double begin = now();
#pragma memcuda map(atoms)
#pragma memcuda map(grid, sizeof(float) * points)
#pragma memcuda update(atoms)
  sum_potential<<<blocks_for_grid(side), THREADS>>>(atoms, count, grid, side);
#pragma memcuda update(grid)
#pragma memcuda unmap(atoms, grid)
  double region = now() - begin, sum = checksum_f(grid, points);
  free(grid);
  return report(sum, region, now() - start);
}
