/* ../matmul.cu with device pointers and copies written by hand. */
#include "../kernels/matmul.h"

int main(int argc, char **argv) {
  int n = pick(argc, argv, MATMUL_SIDE), blocks = blocks_for(n, TILE);
  long cells = (long)n * n;
  WARM_UP();
  double start = now();
  float *a = random_floats(cells, 0, 0, 1), *b = random_floats(cells, cells, 0, 1);
  float *c = blank<float>(cells);

  double begin = now();
  float *d_a = on_device<float>(cells), *d_b = on_device<float>(cells);
  float *d_c = on_device<float>(cells);
  COPY(d_a, a, cells);
  COPY(d_b, b, cells);
  multiply<<<dim3(blocks, blocks), dim3(SIDE, SIDE)>>>(d_a, d_b, d_c, n);
  CHECK(cudaGetLastError());
  COPY(c, d_c, cells);
  cudaFree(d_a), cudaFree(d_b), cudaFree(d_c);
  double region = now() - begin, sum = checksum_f(c, cells);
  free(a), free(b), free(c);
  return report(sum, region, now() - start);
}
