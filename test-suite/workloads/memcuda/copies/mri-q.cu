/* ../mri-q.cu with device pointers and copies written by hand. */
#include "../kernels/mri-q.h"

int main(int argc, char **argv) {
  int side = pick(argc, argv, MRI_Q_SIDE), samples = pick(argc, argv, MRI_Q_SAMPLES);
  int voxels = side * side * side;
  WARM_UP();
  double start = now();
  float *k = make_trajectory(samples, side), *at = make_voxels(side);
  float2 *phi = make_phi(samples), *q = blank<float2>(voxels);

  double begin = now();
  float *d_k = on_device<float>(3 * samples), *d_at = on_device<float>(3 * voxels);
  float *d_power = on_device<float>(samples);
  float2 *d_phi = on_device<float2>(samples), *d_q = on_device<float2>(voxels);
  COPY(d_k, k, 3 * samples);
  COPY(d_at, at, 3 * voxels);
  COPY(d_phi, phi, samples);
  square_magnitudes<<<blocks_for(samples, THREADS), THREADS>>>(d_phi, d_power, samples);
  sum_q<<<blocks_for(voxels, THREADS), THREADS>>>(d_k, d_k + samples, d_k + 2 * samples, d_power,
                                                  samples, d_at, d_q, voxels);
  CHECK(cudaGetLastError());
  COPY(q, d_q, voxels);
  cudaFree(d_k), cudaFree(d_at), cudaFree(d_phi), cudaFree(d_power), cudaFree(d_q);
  double region = now() - begin, sum = checksum_f((float *)q, 2L * voxels);
  free(k), free(at), free(phi), free(q);
  return report(sum, region, now() - start);
}
