/* A matrix product: three large blocks around one launch. */
#include "kernels/matmul.h"

int main(int argc, char **argv) {
  int n = pick(argc, argv, MATMUL_SIDE), blocks = blocks_for(n, TILE);
  long cells = (long)n * n;
  WARM_UP();
  double start = now();
  float *a = random_floats(cells, 0, 0, 1), *b = random_floats(cells, cells, 0, 1);
  float *c = blank<float>(cells);

  double begin = now();
#pragma memcuda map(a, sizeof(float) * cells, b, sizeof(float) * cells, c, sizeof(float) * cells)
#pragma memcuda update(a, b)
  multiply<<<dim3(blocks, blocks), dim3(SIDE, SIDE)>>>(a, b, c, n);
#pragma memcuda update(c)
#pragma memcuda unmap(a, b, c)
  double region = now() - begin, sum = checksum_f(c, cells);
  free(a), free(b), free(c);
  return report(sum, region, now() - start);
}
