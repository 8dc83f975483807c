// The numeric intrinsics for which Flang calls a library. `pass/src/import/flang/complex.rs` makes
// the calls of the complex ones.
#include <stdint.h>

typedef _Complex double Complex;
typedef _Complex float FloatComplex;

#define COMPLEX(real, imaginary) __builtin_complex((double)(real), (double)(imaginary))

double fmod(double, double), cabs(Complex);
Complex cpow(Complex, Complex), __divdc3(double, double, double, double);

#define FUNCTION(name, Double, Float)                                                              \
  void _FortranComplex_##name(Double *result, double x, double y) {                                \
    *result = name(COMPLEX(x, y));                                                                 \
  }                                                                                                \
  void _FortranComplex_##name##f(Float *result, float x, float y) {                                \
    *result = (Float)name(COMPLEX(x, y));                                                          \
  }
#define COMPLEX_FUNCTION(name)                                                                     \
  Complex name(Complex);                                                                           \
  FUNCTION(name, Complex, FloatComplex)

FUNCTION(cabs, double, float)
COMPLEX_FUNCTION(cacos)
COMPLEX_FUNCTION(cacosh)
COMPLEX_FUNCTION(casin)
COMPLEX_FUNCTION(casinh)
COMPLEX_FUNCTION(catan)
COMPLEX_FUNCTION(catanh)
COMPLEX_FUNCTION(ccos)
COMPLEX_FUNCTION(ccosh)
COMPLEX_FUNCTION(cexp)
COMPLEX_FUNCTION(clog)
COMPLEX_FUNCTION(csin)
COMPLEX_FUNCTION(csinh)
COMPLEX_FUNCTION(csqrt)
COMPLEX_FUNCTION(ctan)
COMPLEX_FUNCTION(ctanh)

static Complex quotient(Complex left, Complex right) {
  return __divdc3(__real__ left, __imag__ left, __real__ right, __imag__ right);
}

#define OPERATOR(name, function, Real)                                                             \
  void _FortranComplex_##name(_Complex Real *result, Real a, Real b, Real c, Real d) {             \
    *result = (_Complex Real)function(COMPLEX(a, b), COMPLEX(c, d));                               \
  }

OPERATOR(cpow, cpow, double)
OPERATOR(cpowf, cpow, float)
OPERATOR(__divdc3, quotient, double)
OPERATOR(__divsc3, quotient, float)

static Complex whole_power(Complex base, int64_t power) {
  Complex result = 1;
  for (uint64_t left = power < 0 ? -(uint64_t)power : (uint64_t)power; left > 0; left /= 2) {
    if (left % 2)
      result *= base;
    base *= base;
  }
  return power < 0 ? quotient(1, result) : result;
}

#define POWER(name, Real, Integer)                                                                 \
  void _FortranComplex__FortranA##name(_Complex Real *result, Real x, Real y, Integer power) {     \
    *result = (_Complex Real)whole_power(COMPLEX(x, y), power);                                    \
  }

POWER(cpowi, float, int32_t)
POWER(cpowk, float, int64_t)
POWER(zpowi, double, int32_t)
POWER(zpowk, double, int64_t)

// `fmod` is exact, so a float loses nothing by way of a double.
#define REMAINDERS(kind, Real)                                                                     \
  Real _FortranAModReal##kind(Real a, Real p, const char *file, int line) {                        \
    return (Real)fmod((double)a, (double)p);                                                       \
  }                                                                                                \
  Real _FortranAModuloReal##kind(Real a, Real p, const char *file, int line) {                     \
    const Real rest = (Real)fmod((double)a, (double)p);                                            \
    return rest != 0 && (rest < 0) != (p < 0) ? rest + p : rest;                                   \
  }

REMAINDERS(4, float)
REMAINDERS(8, double)

double __nv_erfcx(double), __nv_frexp(double, int *), ldexp(double, int);

static int exponent_of(double x) {
  int exponent;
  __nv_frexp(x, &exponent);
  return __builtin_isfinite(x) ? exponent : INT32_MAX;
}

static double scale(double x, int64_t power) {
  enum { BEYOND_RANGE = 4096 };
  return ldexp(x, power > BEYOND_RANGE    ? BEYOND_RANGE
                  : power < -BEYOND_RANGE ? -BEYOND_RANGE
                                          : (int)power);
}

static double fraction(double x) {
  return __builtin_isfinite(x) ? scale(x, -exponent_of(x)) : __builtin_nan("");
}

static double spacing(double x, int digits, double tiny) {
  const double gap =
      __builtin_isfinite(x) ? scale(x != 0, exponent_of(x) - digits) : __builtin_nan("");
  return gap < tiny ? tiny : gap;
}

#define MODEL(kind, Real, digits, tiny)                                                            \
  int32_t _FortranAExponent##kind##_4(Real x) { return exponent_of(x); }                           \
  int64_t _FortranAExponent##kind##_8(Real x) {                                                    \
    return __builtin_isfinite(x) ? exponent_of(x) : INT64_MAX;                                     \
  }                                                                                                \
  Real _FortranAFraction##kind(Real x) { return (Real)fraction(x); }                               \
  Real _FortranAScale##kind(Real x, int64_t power) { return (Real)scale(x, power); }               \
  Real _FortranASetExponent##kind(Real x, int64_t power) {                                         \
    return (Real)scale(fraction(x), power);                                                        \
  }                                                                                                \
  Real _FortranASpacing##kind(Real x) { return (Real)spacing(x, digits, tiny); }                   \
  Real _FortranARRSpacing##kind(Real x) {                                                          \
    return (Real)scale(__builtin_fabs(fraction(x)), digits);                                       \
  }                                                                                                \
  Real _FortranAErfcScaled##kind(Real x) { return (Real)__nv_erfcx(x); }

MODEL(4, float, __FLT_MANT_DIG__, __FLT_MIN__)
MODEL(8, double, __DBL_MANT_DIG__, __DBL_MIN__)

// `nearest` raises exceptions. A GPU has no flags for them.
int32_t _FortranAMapException(int32_t exceptions) { return 0; }
void _FortranAferaiseexcept(int32_t exceptions) {}

#define BESSEL(name, Real)                                                                         \
  Real __nv_##name(Real);                                                                          \
  Real name(Real x) { return __nv_##name(x); }
#define BESSELS(letter, suffix, Real)                                                              \
  BESSEL(letter##0##suffix, Real)                                                                  \
  BESSEL(letter##1##suffix, Real)                                                                  \
  Real __nv_##letter##n##suffix(int, Real);                                                        \
  Real letter##n##suffix(int order, Real x) { return __nv_##letter##n##suffix(order, x); }

BESSELS(j, , double)
BESSELS(y, , double)
BESSELS(j, f, float)
BESSELS(y, f, float)
