// RUN: %device %s -fverify-intermediate-code %remarks | FileCheck %s
// RUN: %device %s --berth-disable=spread %remarks | not grep "spread over"

#define ROWS _Pragma("omp target teams distribute parallel for") for (int i = 0; i < n; i++)
#define SUMMED _Pragma("omp target teams distribute parallel for reduction(+ : sum)") for (int i = 0; i < n; i++)
#define COLUMNS for (int j = 0; j < n; j++)

// CHECK-DAG: independent:{{.*}} this loop is spread over threads too
// CHECK-DAG: independent:{{.*}} neighbouring threads run along loop 2 of 2
void independent(float *a, float *b, int n) { ROWS COLUMNS a[i * n + j] += b[i * n + j + 1]; }

// CHECK-DAG: backwards:{{.*}} this loop is spread over threads too
void backwards(float *a, int n) { ROWS for (int j = n - 1; j >= 0; j -= 2) a[i * n + j] = j; }

// CHECK-DAG: holds_another:{{.*}} this loop is spread over threads too
void holds_another(float *a, float *b, int n) {
  ROWS COLUMNS for (int k = 0; k < n; k++) a[i * n + j] += b[i * n + k] * b[k * n + j];
}

// CHECK-DAG: reduces:{{.*}} this loop is spread over threads too
float reduces(float *a, int n) {
  float sum = 0;
  SUMMED COLUMNS sum += a[i * n + j];
  return sum;
}

// CHECK-DAG: stencil:{{.*}} this loop is spread over threads too
void stencil(float *a, float *b, long n) { ROWS COLUMNS a[i * n + j] = b[i * n + j] + b[i * n + j + 1]; }

// CHECK-DAG: reads_the_next:{{.*}} whole loop, because one round may touch what another writes
void reads_the_next(float *a, int n) { ROWS COLUMNS a[i * n + j] = a[i * n + j + 3]; }

// CHECK-DAG: writes_by_index:{{.*}} whole loop, because one round may touch what another writes
void writes_by_index(float *a, int *where, int n) { ROWS COLUMNS a[i * n + where[j]] = j; }

// CHECK-DAG: step_may_be_zero:{{.*}} whole loop, because one round may touch what another writes
void step_may_be_zero(float *a, int n, long step) { ROWS COLUMNS a[i + j * step] = j; }

// CHECK-DAG: carries_a_value:{{.*}} whole loop, because a round uses a value from the one before
void carries_a_value(float *a, float *b, int n) {
  ROWS {
    float sum = 0;
    COLUMNS a[i * n + j] = sum += b[j];
  }
}

// CHECK-DAG: stores_its_part:{{.*}} whole loop, because a round uses a value from the one before
float stores_its_part(float *a, float *b, int n) {
  float sum = 0;
  SUMMED COLUMNS a[i * n + j] = sum += b[j];
  return sum;
}

// CHECK-DAG: reduces_around_it:{{.*}} a group of threads shares this loop
float reduces_around_it(float *a, int n) {
  float sum = 0;
  SUMMED {
    sum += i;
    COLUMNS a[i * n + j] = j;
  }
  return sum;
}

// CHECK-DAG: stores_around_it:{{.*}} a group of threads shares this loop
void stores_around_it(float *a, float *b, int n) {
  ROWS {
    b[i] += 1;
    COLUMNS a[i * n + j] = j;
  }
}

// CHECK-DAG: is_triangular:{{.*}} a group of threads shares this loop
void is_triangular(float *a, int n) { ROWS for (int j = 0; j < i; j++) a[i * n + j] = j; }

// CHECK-DAG: has_two_loops:{{.*}} a group of threads shares this loop
void has_two_loops(float *a, float *b, int n) {
  ROWS {
    COLUMNS a[i * n + j] = j;
    COLUMNS b[i * n + j] = a[i * n + n - 1 - j];
  }
}

// CHECK-DAG: finds_the_greatest:{{.*}} this loop is spread over threads too
float finds_the_greatest(float *a, int n) {
  float most = 0;
#pragma omp target teams distribute parallel for reduction(max : most)
  for (int i = 0; i < n; i++)
    COLUMNS most = a[i * n + j] > most ? a[i * n + j] : most;
  return most;
}

// CHECK-DAG: adds_the_last:{{.*}} whole loop, because a round uses a value from the one before
int adds_the_last(int *a, int n) {
  int sum = 0;
  SUMMED {
    int next = sum;
    COLUMNS if (a[i * n + j]) next = sum + a[i * n + j];
    sum = next;
  }
  return sum;
}

// CHECK-DAG: compensates:{{.*}} whole loop, because a round uses a value from the one before
float compensates(float *a, int n) {
  float sum = 0;
  SUMMED {
    float lost = 0;
    COLUMNS {
      float term = a[i * n + j] - lost, next = sum + term;
      lost = next - sum - term;
      sum = next;
    }
  }
  return sum;
}

// CHECK-DAG: alternates:{{.*}} whole loop, because a round uses a value from the one before
int alternates(int *a, int n) {
  int sum = 0;
  SUMMED COLUMNS sum = a[i * n + j] - sum;
  return sum;
}
