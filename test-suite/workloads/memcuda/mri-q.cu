/* MRI's Q: a launch takes interior pointers, and `power` never leaves the device. */
#include "kernels/mri-q.h"

int main(int argc, char **argv) {
  int side = pick(argc, argv, MRI_Q_SIDE), samples = pick(argc, argv, MRI_Q_SAMPLES);
  int voxels = side * side * side;
  WARM_UP();
  double start = now();
  float *k = make_trajectory(samples, side), *at = make_voxels(side);
  float2 *phi = make_phi(samples), *q = blank<float2>(voxels);
  float *power = (float *)malloc(sizeof(float) * samples);

  double begin = now();
#pragma memcuda map(k, sizeof(float) * 3 * samples, at, sizeof(float) * 3 * voxels)
#pragma memcuda map(phi, sizeof(float2) * samples, power, sizeof(float) * samples)
#pragma memcuda map(q, sizeof(float2) * voxels)
#pragma memcuda update(k, at, phi)
  square_magnitudes<<<blocks_for(samples, THREADS), THREADS>>>(phi, power, samples);
  sum_q<<<blocks_for(voxels, THREADS), THREADS>>>(k, k + samples, k + 2 * samples, power, samples,
                                                  at, q, voxels);
#pragma memcuda update(q)
#pragma memcuda unmap(k, at, phi, power, q)
  double region = now() - begin, sum = checksum_f((float *)q, 2L * voxels);
  free(k), free(at), free(phi), free(q), free(power);
  return report(sum, region, now() - start);
}
