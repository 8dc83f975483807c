// A kernel's mathematics agrees with the host's, for arguments of any size.
// RUN: %build %cc -O2 %s -lm -o %t
// RUN: %run %t
#include <math.h>
#include <stdio.h>

#define FUNCTIONS(ONE, TWO)                                                                        \
  ONE(sin) ONE(cos) ONE(tan) ONE(asin) ONE(acos) ONE(atan) ONE(sinh) ONE(cosh) ONE(tanh) ONE(asinh) \
  ONE(exp) ONE(exp2) ONE(expm1) ONE(log) ONE(log2) ONE(log10) ONE(log1p) ONE(sqrt) ONE(cbrt)       \
  ONE(erf) ONE(erfc) ONE(tgamma) ONE(floor) ONE(ceil) ONE(trunc) ONE(round) ONE(rint) ONE(logb)    \
  TWO(pow) TWO(atan2) TWO(hypot) TWO(fmod) TWO(remainder) TWO(fmin) TWO(fmax) TWO(fdim)
#define NAME(name) #name,
#define OF_ONE(name) *wide++ = name(x), *narrow++ = name##f(x);
#define OF_TWO(name) *wide++ = name(x, 1.75), *narrow++ = name##f(x, 1.75f);

static const char *const NAMES[] = {FUNCTIONS(NAME, NAME)};
enum { KINDS = sizeof NAMES / sizeof *NAMES, COUNT = 11 };

static void all_of(float x, double *wide, float *narrow) { FUNCTIONS(OF_ONE, OF_TWO) }

static int agree(double got, double wanted, double share, double least) {
  return got == wanted || (isnan(got) && isnan(wanted)) || fabs(got - wanted) <= share * fabs(wanted) + least;
}

int main(void) {
  const float arguments[COUNT] = {0, 1e-20f, 0.3f, -0.7f, 2.5f, -3.5f, 17.25f, 123456.7f, 1e30f, INFINITY, NAN};
  double wide[COUNT][KINDS], host_wide[KINDS];
  float narrow[COUNT][KINDS], host_narrow[KINDS];
#pragma omp target teams distribute parallel for map(to : arguments) map(from : wide, narrow)
  for (int i = 0; i < COUNT; i++)
    all_of(arguments[i], wide[i], narrow[i]);
  int wrong = 0;
  for (int i = 0; i < COUNT; i++) {
    all_of(arguments[i], host_wide, host_narrow);
    for (int kind = 0; kind < KINDS; kind++)
      if (!agree(wide[i][kind], host_wide[kind], 1e-14, 1e-300) || !agree(narrow[i][kind], host_narrow[kind], 2e-6, 1e-37))
        wrong += printf("%s(%g) is %.17g and %.9g\n", NAMES[kind], arguments[i], wide[i][kind], narrow[i][kind]);
  }
  return wrong != 0;
}
