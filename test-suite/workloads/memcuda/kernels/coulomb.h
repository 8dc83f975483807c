/* The Coulomb potential of a set of atoms at each point of a cubic grid, by direct summation.
   Rounding is spelt out, so that compilers agree on it. */
#include "arrays.h"

/* A thread takes RUN points along z, which share most of each distance. */
enum { THREADS = 256, RUN = 4 };
/* Added to each squared distance, so that an atom on a grid point does no harm. */
constexpr float SOFTENING = 0.01f;

/* Lengths are in grid spacings. */
struct alignas(16) Atom {
  float x, y, z, charge;
};

static void place_atoms(Atom *atoms, int count, int side) {
  for (int i = 0; i < count; i++)
    atoms[i] = {side * noise(4 * i), side * noise(4 * i + 1), side * noise(4 * i + 2),
                2 * noise(4 * i + 3) - 1};
}

static dim3 blocks_for_grid(int side) {
  return dim3(blocks_for(side * side, THREADS), blocks_for(side, RUN));
}

/* The atoms pass through shared memory, padded with ones of no charge. */
__global__ void sum_potential(const Atom *atoms, int count, float *grid, int side) {
  __shared__ Atom tile[THREADS];
  int column = blockIdx.x * THREADS + threadIdx.x, bottom = blockIdx.y * RUN;
  float x = column % side, y = column / side, sums[RUN] = {};
  for (int first = 0; first < count; first += THREADS) {
    int a = first + threadIdx.x;
    tile[threadIdx.x] = a < count ? atoms[a] : Atom{};
    __syncthreads();
#pragma unroll 4
    for (int t = 0; t < THREADS; t++) {
      Atom atom = tile[t];
      float dx = x - atom.x, dy = y - atom.y, across = fmaf(dx, dx, fmaf(dy, dy, SOFTENING));
      for (int r = 0; r < RUN; r++) {
        float dz = (bottom + r) - atom.z;
        sums[r] = fmaf(atom.charge, rsqrtf(fmaf(dz, dz, across)), sums[r]);
      }
    }
    __syncthreads();
  }
  for (int r = 0; r < RUN; r++)
    if (column < side * side && bottom + r < side)
      grid[(long)(bottom + r) * side * side + column] = sums[r];
}
