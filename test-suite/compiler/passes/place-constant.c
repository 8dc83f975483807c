// RUN: %device %s %remarks | FileCheck %s --check-prefix=REMARK
// RUN: %device %s %remarks | not grep "refuses_.* is read from constant"

#define LOOP _Pragma("omp target teams distribute parallel for") for (int i = 0; i < n; i++)

struct Settings {
  float gain, bias;
};

// REMARK-DAG: scalar_and_struct:{{.*}} 'settings' is read from constant memory [
// REMARK-DAG: scalar_and_struct:{{.*}} 'offset' is read from constant memory [
void scalar_and_struct(float *out, struct Settings settings, long double *unused, int offset, int n) {
#pragma omp target teams distribute parallel for map(to : offset)
  for (int i = 0; i < n; i++)
    out[i] = out[i] * settings.gain + settings.bias + offset;
}

// REMARK-DAG: divergent:{{.*}} 'table' is not in constant memory: the threads of a warp read different
// REMARK-DAG: divergent:{{.*}} 'table' takes the read-only path
void divergent(int *out, int *table, int n) { LOOP out[i] = table[out[i]]; }

static float huge[1 << 16], a[4096], b[4096], c[4096], d[4096], rare[4096];

// REMARK-DAG: too_large:{{.*}} 'huge' is not in constant memory: its 262144 bytes
void too_large(float *out, int k, int n) { LOOP out[i] = huge[k]; }

// REMARK-DAG: most_used_first:{{.*}} 'd' is read from constant memory
// REMARK-DAG: most_used_first:{{.*}} 'rare' is not in constant memory: tables that are read more often
void most_used_first(float *out, int m, int n) {
  LOOP {
    float sum = rare[m];
    for (int k = 0; k < m; k++)
      sum += a[k] * b[k] + c[k] * d[k];
    out[i] = sum;
  }
}

#pragma omp declare target
void unseen(void);
#pragma omp end declare target

void refuses_written(float *table, int n) { LOOP table[i] += table[0]; }
void refuses_loaded_pointer(float **rows, float *table, int n) { LOOP rows[i][0] = table[0]; }
void refuses_unseen_call(float *out, float *table, int n) { LOOP out[i] = table[0], unseen(); }
void refuses_volatile(float *out, volatile float *table, int n) { LOOP out[i] = table[0]; }
