/* MRI's F^H d: a launch takes structs of pointers by value. */
#include "kernels/mri-fhd.h"

int main(int argc, char **argv) {
  int side = pick(argc, argv, MRI_FHD_SIDE), samples = pick(argc, argv, MRI_FHD_SAMPLES);
  int voxels = side * side * side;
  WARM_UP();
  double start = now();
  float *k = make_trajectory(samples, side), *at = make_voxels(side);
  float2 *phi = make_phi(samples), *data = make_data(samples), *image = blank<float2>(voxels);

  double begin = now();
#pragma memcuda map(k, sizeof(float) * 3 * samples, at, sizeof(float) * 3 * voxels)
#pragma memcuda map(phi, sizeof(float2) * samples, data, sizeof(float2) * samples)
#pragma memcuda map(image, sizeof(float2) * voxels)
#pragma memcuda update(k, at, phi, data)
  weigh<<<blocks_for(samples, THREADS), THREADS>>>(phi, data, samples);
  sum_fhd<<<blocks_for(voxels, THREADS), THREADS>>>(points_of(k, samples), data,
                                                    points_of(at, voxels), image);
#pragma memcuda update(image)
#pragma memcuda unmap(k, at, phi, data, image)
  double region = now() - begin, sum = checksum_f((float *)image, 2L * voxels);
  free(k), free(at), free(phi), free(data), free(image);
  return report(sum, region, now() - start);
}
