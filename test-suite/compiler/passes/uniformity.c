// RUN: %device %s %remarks | FileCheck %s

// CHECK-DAG: 'scale' is read-only (reads per thread: about [[#ONCE:]], uniform
// CHECK-DAG: 'weights' is read-only (reads per thread: about {{[0-9][0-9][0-9][0-9]+}}, uniform
// CHECK-DAG: 'index' is read-only ({{.*}}, varying
// CHECK-DAG: 'gathered' is read-only ({{.*}}, varying
// CHECK-DAG: 'both' is read-only ({{.*}}, partly uniform
// CHECK-DAG: 'after_search' is read-only ({{.*}}, varying
void reads(float *out, float *scale, float *weights, int *index, float *gathered, float *both,
           float *after_search, int n, int taps) {
#pragma omp target teams distribute parallel for
  for (int i = 0; i < n; i++) {
    float sum = gathered[index[i]] + both[i] + both[0];
    int tap = 0;
    // Threads leave this loop at different times, so `tap` differs among them afterwards.
    for (; tap < taps && sum < 100; tap++)
      sum += weights[tap];
    out[i] = *scale * sum + after_search[tap];
  }
}
