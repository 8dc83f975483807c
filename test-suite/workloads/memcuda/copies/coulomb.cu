/* ../coulomb.cu with device pointers and copies written by hand. */
#include "../kernels/coulomb.h"

int main(int argc, char **argv) {
  int side = pick(argc, argv, COULOMB_SIDE), count = pick(argc, argv, COULOMB_ATOMS);
  long points = (long)side * side * side;
  WARM_UP();
  double start = now();
  static Atom atoms[COULOMB_ATOMS.full];
  place_atoms(atoms, count, side);
  float *grid = blank<float>(points);

  double begin = now();
  Atom *d_atoms = on_device<Atom>(count);
  float *d_grid = on_device<float>(points);
  COPY(d_atoms, atoms, count);
  sum_potential<<<blocks_for_grid(side), THREADS>>>(d_atoms, count, d_grid, side);
  CHECK(cudaGetLastError());
  COPY(grid, d_grid, points);
  cudaFree(d_atoms), cudaFree(d_grid);
  double region = now() - begin, sum = checksum_f(grid, points);
  free(grid);
  return report(sum, region, now() - start);
}
