void negate(double *a, int n) {
#pragma omp target teams distribute parallel for map(a[ : n])
  for (int i = 0; i < n; i++)
    a[i] = -a[i];
}
