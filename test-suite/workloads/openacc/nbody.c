/* All-pairs forces: every thread reads every body, in the same order. */
#include "../workload.h"

static void pull(float *x, float *y, float *z, float *mass, float *force, int n) {
#pragma acc parallel loop present(x[:n], y[:n], z[:n], mass[:n], force[:n])
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++) {
      float dx = x[j] - x[i], dy = y[j] - y[i], dz = z[j] - z[i];
      force[i] += mass[j] * fabsf(dx) / (dx * dx + dy * dy + dz * dz + 0.01f);
    }
}

int main(int argc, char **argv) {
  int n = pick(argc, argv, 1 << 17, 300);
  WARM_UP();
  double start = now(), region;
  size_t bytes = sizeof(float) * n;
  float *x = malloc(bytes), *y = malloc(bytes), *z = malloc(bytes), *mass = malloc(bytes);
  float *force = calloc(1, bytes);
  for (int i = 0; i < n; i++)
    x[i] = noise(i), y[i] = noise(n + i), z[i] = noise(2 * n + i), mass[i] = noise(3 * n + i);

#pragma acc data copyin(x[:n], y[:n], z[:n], mass[:n]) copy(force[:n])
  {
    double begin = now();
    for (int round = 0; round < 4; round++) pull(x, y, z, mass, force, n);
#pragma acc update self(force[:1])
    region = now() - begin;
  }
  double sum = checksum_f(force, n);
  free(x), free(y), free(z), free(mass), free(force);
  return report(sum, region, now() - start);
}
