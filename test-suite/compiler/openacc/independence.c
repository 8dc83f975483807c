// Which loops of `kernels` run in parallel, and why the others do not.
// RUN: %acc %s %remarks | grep 'this loop' | FileCheck %s
#include <math.h>

int opaque(int);
static int square(int x) { return x * x; }
int fixed[100][100], other[100][100];

#define KERNELS _Pragma("acc kernels")
#define EACH(i, first, end) for (int i = first; i < end; i++)

void proved(float *restrict a, const float *b, int n) {
  // CHECK: [[@LINE+1]]:{{.*}} in parallel on gangs and their threads [
  KERNELS EACH(i, 1, n) a[i] = sqrtf(b[i - 1]) + square(b[i]);
  // CHECK: [[@LINE+1]]:{{.*}} in parallel on gangs and their threads [
  KERNELS EACH(i, 0, n) a[2 * i] = a[2 * i + 1];
  // CHECK-COUNT-2: [[@LINE+1]]:{{.*}} in parallel on gangs and their threads [
  KERNELS EACH(i, 0, 100) EACH(j, 0, 100) fixed[i][j] = other[j][i];
  // CHECK-COUNT-2: [[@LINE+1]]:{{.*}} in parallel on gangs and their threads [
  KERNELS EACH(i, 0, n) EACH(j, 0, n) {
    int index = i * n + j;
    a[index] *= 2;
  }
  // CHECK-COUNT-2: [[@LINE+1]]:{{.*}} in parallel on gangs and their threads [
  KERNELS EACH(i, n + 1, 100) EACH(j, n + 1, 100) fixed[i][j] -= fixed[i][n] * fixed[n][j];
}

void checked(float *a, const float *b, int **rows, int n, int stride) {
  // CHECK: [[@LINE+1]]:{{.*}} in parallel {{.*}}, where a launch finds
  KERNELS EACH(i, 0, n) a[i] = b[i];
  // CHECK: [[@LINE+1]]:{{.*}} in parallel {{.*}}, where a launch finds
  KERNELS EACH(i, 0, n) a[i * stride]++;
  // CHECK: [[@LINE+1]]:{{.*}} in parallel {{.*}}, where a launch finds
  KERNELS EACH(i, 0, n) rows[i][0]++;
}

void recurrence(float *a, int n) {
  // CHECK: [[@LINE+1]]:{{.*}} in order, because one iteration's 'a[i]' may be another's 'a[i - 1]'
  KERNELS EACH(i, 1, n) a[i] += a[i - 1];
  // CHECK: [[@LINE+2]]:{{.*}} in order, because one iteration's
  // CHECK: [[@LINE+2]]:{{.*}} in parallel on gangs and their threads
  KERNELS EACH(t, 1, n)
    EACH(i, 0, n) a[t * n + i] = a[(t - 1) * n + i];
}

void scatter(float *a, const int *places, int n) {
  // CHECK: [[@LINE+1]]:{{.*}} in order, because two iterations may write 'a[places[i]]' in one place
  KERNELS EACH(i, 0, n) a[places[i]] = i;
}

void narrowed(float *a, int n) {
  // CHECK: [[@LINE+1]]:{{.*}} in order, because two iterations may write
  KERNELS EACH(i, 0, n) a[(unsigned char)i] = i;
}

void index_from_a_branch(float *a, int n) {
  // CHECK: [[@LINE+1]]:{{.*}} in order, because two iterations may write
  KERNELS EACH(i, 0, n) {
    int index = i;
    if (i % 2)
      index = 0;
    a[index] = i;
  }
}

void local_pointer(float *a, int n) {
  // CHECK: [[@LINE+1]]:{{.*}} in order, because Berth cannot tell which array '* at' is in
  KERNELS EACH(i, 0, n) {
    float *at = a + i / 2;
    *at = i;
  }
}

void unknown_call(float *a, int n) {
  // CHECK: [[@LINE+1]]:{{.*}} in order, because 'opaque' may touch other memory
  KERNELS EACH(i, 0, n) a[i] = opaque(i);
}

void early_end(float *a, int n) {
  // CHECK: [[@LINE+1]]:{{.*}} in order, because its number of iterations is not known
  KERNELS for (int i = 0; i < n && a[i] > 0; i++) a[i]--;
  // CHECK: [[@LINE+1]]:{{.*}} in order, because
  KERNELS EACH(i, 0, n) n -= a[i];
}

float scalars(float *a, int n) {
  float sum = 0, last = 0;
  int rounded = 0;
  // CHECK: [[@LINE+1]]:{{.*}} in parallel
  KERNELS EACH(i, 0, n) sum = a[i] + sum - 1;
  // CHECK: [[@LINE+1]]:{{.*}} in order, because 'sum' carries a value
  KERNELS EACH(i, 0, n) a[i] = sum += a[i];
  // CHECK: [[@LINE+1]]:{{.*}} in order, because 'sum' carries a value
  KERNELS EACH(i, 0, n) sum = a[i] - sum;
  // CHECK: [[@LINE+1]]:{{.*}} in order, because 'rounded' carries a value
  KERNELS EACH(i, 0, n) rounded += a[i];
  // CHECK: [[@LINE+1]]:{{.*}} in order, because 'last' is set in some iterations
  KERNELS EACH(i, 0, n) if (a[i] > 0) last = a[i];
  return sum + last + rounded;
}

void asserted(float *a, int *bins, int n) {
  // CHECK: [[@LINE+2]]:{{.*}} in order, because every iteration updates 'a[0]'
#pragma acc parallel loop
  EACH(i, 0, n) a[0] += i;
  // CHECK: [[@LINE+2]]:{{.*}} in parallel
#pragma acc parallel loop independent
  EACH(i, 0, n) a[0] += i;
  // CHECK: [[@LINE+2]]:{{.*}} in order, because its reduction of 'bins[:n]' has no constant length
#pragma acc parallel loop reduction(+ : bins[ : n])
  EACH(i, 0, n) bins[i / 2]++;
}

// Loops are joined only if the inner one has the same bounds in all iterations.
void joined(int n) {
  // CHECK: [[@LINE+3]]:{{.*}} in parallel on gangs [
  // CHECK: [[@LINE+4]]:{{.*}} in parallel on a gang's threads [
#pragma acc parallel loop
  EACH(i, 0, n)
#pragma acc loop
    EACH(j, 0, i) fixed[i][j] = 0;
  // CHECK-NOT: this loop
#pragma acc parallel loop device_type(nvidia) seq
  EACH(i, 0, n) fixed[i][0] = 0;
}
