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
