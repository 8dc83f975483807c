// matmul.c as a C++ library would have it: views in a lambda, passed to a forall template.
#include "../workload.h"

template <class T> struct View {
  T *data;
  int columns;
  T &operator()(int row, int column) const { return data[row * columns + column]; }
};

template <class Body> static void forall(int rows, int columns, Body body) {
#pragma omp target teams distribute parallel for collapse(2) firstprivate(body)
  for (int i = 0; i < rows; i++)
    for (int j = 0; j < columns; j++) body(i, j);
}

static void multiply(View<const float> a, View<const float> b, View<float> c, int n) {
  forall(n, n, [=](int i, int j) {
    for (int k = 0; k < n; k++) c(i, j) += a(i, k) * b(k, j);
  });
}

int main(int argc, char **argv) {
  int n = pick(argc, argv, 4096, 72);
  WARM_UP();
  double start = now(), region;
  float *a = new float[n * n], *b = new float[n * n], *c = new float[n * n]();
  for (int i = 0; i < n * n; i++) a[i] = noise(i), b[i] = noise(n * n + i);

#pragma omp target data map(to : a[:n * n], b[:n * n]) map(c[:n * n])
  {
    double begin = now();
#pragma omp target data use_device_ptr(a, b, c)
    for (int round = 0; round < 4; round++) multiply({a, n}, {b, n}, {c, n}, n);
#pragma omp target update from(c[:1])
    region = now() - begin;
  }
  double sum = checksum_f(c, n * n);
  delete[] a;
  delete[] b;
  delete[] c;
  return report(sum, region, now() - start);
}
