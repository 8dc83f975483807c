// The product of complex numbers in a lifted loop, for when the plain formula gives two NaNs. As
// C's Annex G has it, an infinite factor or an overflow then still gives an infinity.

#include "runtime.h"

// The host returns a complex float in one vector.
typedef float FloatPair __attribute__((vector_size(8)));

#define DEFINE_PRODUCT(name, Real, Result)                                                         \
  static inline Real name##_part(Real part, bool is_of_infinite) {                                 \
    if (is_of_infinite)                                                                            \
      return __builtin_elementwise_copysign((Real)__builtin_isinf(part), part);                    \
    return __builtin_isnan(part) ? __builtin_elementwise_copysign((Real)0, part) : part;           \
  }                                                                                                \
  Result name(Real a, Real b, Real c, Real d) {                                                    \
    bool left = __builtin_isinf(a) || __builtin_isinf(b);                                          \
    bool right = __builtin_isinf(c) || __builtin_isinf(d);                                         \
    bool overflows = __builtin_isinf(a * c) || __builtin_isinf(b * d) || __builtin_isinf(a * d) || \
                     __builtin_isinf(b * c);                                                       \
    Real scale = left || right || overflows ? __builtin_inff() : __builtin_nanf("");               \
    a = name##_part(a, left), b = name##_part(b, left);                                            \
    c = name##_part(c, right), d = name##_part(d, right);                                          \
    return (Result){scale * (a * c - b * d), scale * (a * d + b * c)};                             \
  }

DEFINE_PRODUCT(__berth_muldc3, double, _Complex double)
DEFINE_PRODUCT(__berth_mulsc3, float, FloatPair)
