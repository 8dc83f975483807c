/* ../mri-fhd.cu with device pointers and copies written by hand. */
#include "../kernels/mri-fhd.h"

int main(int argc, char **argv) {
  int side = pick(argc, argv, MRI_FHD_SIDE), samples = pick(argc, argv, MRI_FHD_SAMPLES);
  int voxels = side * side * side;
  WARM_UP();
  double start = now();
  float *k = make_trajectory(samples, side), *at = make_voxels(side);
  float2 *phi = make_phi(samples), *data = make_data(samples), *image = blank<float2>(voxels);

  double begin = now();
  float *d_k = on_device<float>(3 * samples), *d_at = on_device<float>(3 * voxels);
  float2 *d_phi = on_device<float2>(samples), *d_data = on_device<float2>(samples);
  float2 *d_image = on_device<float2>(voxels);
  COPY(d_k, k, 3 * samples);
  COPY(d_at, at, 3 * voxels);
  COPY(d_phi, phi, samples);
  COPY(d_data, data, samples);
  weigh<<<blocks_for(samples, THREADS), THREADS>>>(d_phi, d_data, samples);
  sum_fhd<<<blocks_for(voxels, THREADS), THREADS>>>(points_of(d_k, samples), d_data,
                                                    points_of(d_at, voxels), d_image);
  CHECK(cudaGetLastError());
  COPY(image, d_image, voxels);
  cudaFree(d_k), cudaFree(d_at), cudaFree(d_phi), cudaFree(d_data), cudaFree(d_image);
  double region = now() - begin, sum = checksum_f((float *)image, 2L * voxels);
  free(k), free(at), free(phi), free(data), free(image);
  return report(sum, region, now() - start);
}
