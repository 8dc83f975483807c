// Prints the seconds of one launch for kinds of loop that no workload has.
#include "../workloads/workload.h"

enum { N = 8192, SIDE = 400, ROUNDS = 10 };

static void transpose(const float *in, float *out, int n) {
#pragma omp target teams distribute parallel for collapse(2)
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++)
      out[j * n + i] = in[i * n + j];
}

static void row_sums(const float *in, float *out, int n) {
#pragma omp target teams distribute parallel for
  for (int i = 0; i < n; i++) {
    float sum = 0;
    for (int j = 0; j < n; j++)
      sum += in[i * n + j] * in[j];
    out[i] = sum;
  }
}

// Rows of 20 or 33 elements.
static void sparse_rows(const float *in, float *out, int n) {
#pragma omp target teams distribute parallel for
  for (int i = 0; i < n * n / 32 - 1; i++) {
    float sum = 0;
#pragma omp simd reduction(+ : sum)
    for (int j = 32 * i + i % 13; j < 32 * i + 32 + (i + 1) % 13; j++)
      sum += in[j];
    out[i] = sum;
  }
}

static void team_rows(const float *in, float *out, int n) {
#pragma omp target teams distribute
  for (int i = 0; i < n * n / 64; i++) {
    float sum = 0;
#pragma omp parallel for reduction(+ : sum)
    for (int j = 0; j < 64; j++)
      sum += in[i * 64 + j];
#pragma omp parallel for
    for (int j = 0; j < 64; j++)
      out[i * 64 + j] = in[i * 64 + j] / sum;
  }
}

static void outer_only(const float *in, float *out, int n) {
#pragma omp target teams distribute parallel for
  for (int i = 1; i < n - 1; i++)
    for (int j = 0; j < n; j++)
      out[i * n + j] = in[(i - 1) * n + j] + in[(i + 1) * n + j];
}

static void with_edges(const float *in, float *out, int n) {
#pragma omp target teams distribute parallel for collapse(2)
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++)
      if (i > 0 && j > 0 && i < n - 1 && j < n - 1)
        out[i * n + j] = in[(i - 1) * n + j] + in[(i + 1) * n + j] + in[i * n + j - 1];
}

static void volume(const float *in, float *out, int n) {
#pragma omp target teams distribute parallel for collapse(3)
  for (int z = 1; z < n - 1; z++)
    for (int y = 1; y < n - 1; y++)
      for (int x = 1; x < n - 1; x++) {
        int at = (z * n + y) * n + x;
        out[at] =
            in[at - 1] + in[at + 1] + in[at - n] + in[at + n] + in[at - n * n] + in[at + n * n];
      }
}

static void extremes(const float *in, float *out, int n) {
  float least = 1, most = 0;
  double sum = 0;
#pragma omp target teams distribute parallel for reduction(min : least) reduction(max : most)      \
    reduction(+ : sum)
  for (int i = 0; i < n * n; i++) {
    least = fminf(least, in[i]);
    most = fmaxf(most, in[i]);
    sum += in[i];
  }
  out[0] = least + most + sum;
}

static void copy(const float *in, float *out, int n) {
#pragma omp target teams distribute parallel for
  for (int i = 0; i < n * n; i++)
    out[i] = in[i];
}

#define MEASURE(kernel, n)                                                                         \
  do {                                                                                             \
    kernel(in, out, n);                                                                            \
    double start = now();                                                                          \
    for (int round = 0; round < ROUNDS; round++)                                                   \
      kernel(in, out, n);                                                                          \
    printf(#kernel " %.7f\n", (now() - start) / ROUNDS);                                           \
  } while (0)

int main(int argc, char **argv) {
  int n = pick(argc, argv, N, 64), side = pick(argc, argv, SIDE, 16);
  float *in = malloc(sizeof(float) * n * n), *out = malloc(sizeof(float) * n * n);
  for (int i = 0; i < n * n; i++)
    in[i] = noise(i);
#pragma omp target data map(to : in[ : n * n]) map(alloc : out[ : n * n])
  {
    MEASURE(copy, n);
    MEASURE(transpose, n);
    MEASURE(row_sums, n);
    MEASURE(sparse_rows, n);
    MEASURE(team_rows, n);
    MEASURE(outer_only, n);
    MEASURE(with_edges, n);
    MEASURE(volume, side);
    MEASURE(extremes, n);
  }
  free(in);
  free(out);
}
