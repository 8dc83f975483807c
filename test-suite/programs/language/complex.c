// <complex.h> agrees with the host's, on both sides of each cut. Atomics and reductions work too.
// RUN: %build %cc -O2 %s -lm -o %t && %cc -O0 %s -lm -o %t.debug
// RUN: %run %t && %t.debug
#include "../Inputs/check.h"
#include <complex.h>
#include <math.h>

enum { PARTS = 16, FUNCTIONS = 22 };

static void compute(double complex *out, double complex z) {
  const float complex narrow = z;
  const double complex all[FUNCTIONS] = {
      cabs(z),        carg(z),      conj(z),   cproj(z),
      cexp(z),        clog(z),      csqrt(z),  csin(z),
      ccos(z),        ctan(z),      csinh(z),  ccosh(z),
      ctanh(z),       casin(z),     cacos(z),  catan(z),
      casinh(z),      cacosh(z),    catanh(z), cabs(z) < 9 && cabs(z) > 0.1 ? cpow(z, 0.5 + I) : 0,
      csqrtf(narrow), cabsf(narrow)};
  for (int index = 0; index < FUNCTIONS; index++)
    out[index] = all[index];
}

static int is_near(double got, double wanted, double tolerance) {
  return got == wanted || (isnan(got) && isnan(wanted)) ||
         fabs(got - wanted) <= tolerance * fabs(wanted) + 1e-300;
}

static void check_functions(void) {
  const double sizes[PARTS / 2] = {0, 1e-200, 1e-9, 0.6, 1, 2.5, 710, 1e200};
  static double complex points[PARTS * PARTS], results[PARTS * PARTS][FUNCTIONS];
  for (int at = 0; at < PARTS * PARTS; at++)
    points[at] = __builtin_complex(sizes[at / PARTS / 2] * (at / PARTS % 2 ? -1 : 1),
                                   sizes[at % PARTS / 2] * (at % 2 ? -1 : 1));
#pragma omp target teams distribute parallel for
  for (int at = 0; at < PARTS * PARTS; at++)
    compute(results[at], points[at]);
  for (int at = 0; at < PARTS * PARTS; at++) {
    double complex wanted[FUNCTIONS];
    compute(wanted, points[at]);
    for (int index = 0; index < FUNCTIONS; index++) {
      const double complex got = results[at][index];
      const double tolerance = index < 20 ? 1e-12 : 1e-6;
      if (!is_near(creal(got), creal(wanted[index]), tolerance) ||
          !is_near(cimag(got), cimag(wanted[index]), tolerance))
        exit(printf("function %d of %g%+gi is %.17g%+.17gi, not %.17g%+.17gi\n", index,
                    creal(points[at]), cimag(points[at]), creal(got), cimag(got),
                    creal(wanted[index]), cimag(wanted[index])) > 0);
    }
  }
}

int main(void) {
  check_functions();
  double complex sum = 0, product = 1, updated = 0;
  float complex narrow = 0;
#pragma omp target teams distribute parallel for reduction(+ : sum) reduction(* : product)         \
    map(updated, narrow)
  for (int i = 0; i < 100; i++) {
    sum += i + I;
    product *= I;
#pragma omp atomic
    updated += i + I;
#pragma omp atomic
    narrow += i + I;
  }
  EXPECT(sum == 4950 + 100 * I && product == 1 && updated == sum && narrow == sum, 1);
}
