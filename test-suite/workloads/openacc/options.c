/* Black-Scholes prices, once over a large book: the copies are nearly all the work. */
#include "../workload.h"

#pragma acc routine seq
static float normal(float x) { return 0.5f * erfcf(-0.70710678f * x); }

#pragma acc routine seq
static void price(float *spot, float *strike, float *years, float *call, float *put) {
  float spread = 0.3f * sqrtf(*years), owed = *strike * expf(-0.02f * *years);
  float d = (logf(*spot / *strike) + 0.065f * *years) / spread;
  *call = *spot * normal(d) - owed * normal(d - spread);
  *put = *call - *spot + owed;
}

int main(int argc, char **argv) {
  int n = pick(argc, argv, 1 << 25, 1 << 14);
  WARM_UP();
  double start = now();
  size_t bytes = sizeof(float) * n;
  float *spot = malloc(bytes), *strike = malloc(bytes), *years = malloc(bytes);
  float *call = malloc(bytes), *put = malloc(bytes);
  for (int i = 0; i < n; i++) {
    spot[i] = 5 + 25 * noise(i);
    strike[i] = 1 + 99 * noise(n + i);
    years[i] = 0.25f + 9 * noise(2 * n + i);
  }

  double begin = now();
#pragma acc parallel loop copy(spot[:n], strike[:n], years[:n], call[:n], put[:n])
  for (int i = 0; i < n; i++) price(&spot[i], &strike[i], &years[i], &call[i], &put[i]);
  double region = now() - begin, sum = checksum_f(call, n) + checksum_f(put, n);
  free(spot);
  free(strike);
  free(years);
  free(call);
  free(put);
  return report(sum, region, now() - start);
}
