// The arithmetic that libdevice is made of. An approximate instruction gets the exact result.
#include "simulator.h"
#include <fenv.h>
#include <math.h>

static void begin_rounding(const Site *site) {
  if (site->traits & ROUNDS_TO_ZERO)
    fesetround(FE_TOWARDZERO);
  else if (site->traits & ROUNDS_DOWN)
    fesetround(FE_DOWNWARD);
  else if (site->traits & ROUNDS_UP)
    fesetround(FE_UPWARD);
}

static void end_rounding(const Site *site) {
  if (site->traits & (ROUNDS_TO_ZERO | ROUNDS_DOWN | ROUNDS_UP))
    fesetround(FE_TONEAREST);
}

static float flush_float(const Site *site, float value) {
  bool is_flushed = site->traits & FLUSHES_TO_ZERO && fabsf(value) < 0x1p-126F;
  return is_flushed ? copysignf(0, value) : value;
}

static double flush_double(const Site *site, double value) {
  bool is_flushed = site->traits & FLUSHES_TO_ZERO && fabs(value) < 0x1p-1022;
  return is_flushed ? copysign(0, value) : value;
}

#define FLUSHED(value)                                                                             \
  _Generic(value,                                                                                  \
      float: flush_float(site, value),                                                             \
      double: flush_double(site, value),                                                           \
      default: value)

#define ROUNDED(type, value)                                                                       \
  begin_rounding(site);                                                                            \
  type result = (type)(value);                                                                     \
  end_rounding(site);                                                                              \
  return FLUSHED(result);

#define FROM(from, to, name, value)                                                                \
  SIMULATED(to, name, from a) {                                                                    \
    a = FLUSHED(a);                                                                                \
    ROUNDED(to, value)                                                                             \
  }
#define OF_TWO(type, name, value)                                                                  \
  SIMULATED(type, name, type a, type b) {                                                          \
    a = FLUSHED(a), b = FLUSHED(b);                                                                \
    ROUNDED(type, value)                                                                           \
  }
#define OF_THREE(type, name, value)                                                                \
  SIMULATED(type, name, type a, type b, type c) {                                                  \
    a = FLUSHED(a), b = FLUSHED(b), c = FLUSHED(c);                                                \
    ROUNDED(type, value)                                                                           \
  }
#define UNARY(name, value)                                                                         \
  FROM(float, float, name ".f", value) FROM(double, double, name ".d", value)
#define BINARY(name, value) OF_TWO(float, name ".f", value) OF_TWO(double, name ".d", value)

UNARY("fabs", fabs(a))
UNARY("floor", floor(a))
UNARY("ceil", ceil(a))
UNARY("trunc", trunc(a))
UNARY("round", nearbyint(a))
UNARY("saturate", a > 0 ? fmin(a, 1) : 0)
UNARY("rcp", 1 / a)
UNARY("sqrt", sqrt(a))
UNARY("rsqrt", 1 / sqrt(a))
UNARY("ex2", exp2(a))
UNARY("lg2", log2(a))
UNARY("sin", sin(a))
UNARY("cos", cos(a))
UNARY("tanh", tanh(a))
BINARY("add", a + b)
BINARY("sub", a - b)
BINARY("mul", a *b)
BINARY("div", a / b)
BINARY("fmin", a == b && signbit(b) ? b : fmin(a, b))
BINARY("fmax", a == b && signbit(a) ? b : fmax(a, b))
OF_THREE(float, "fma.f", fmaf(a, b, c))
OF_THREE(double, "fma.d", fma(a, b, c))

// A number out of range gives the nearest integer. NaN gives 0 from a float to 32 bits, and
// otherwise the highest bit.
#define CLAMPED(to, least, most)                                                                   \
  isnan(a) ? (sizeof a + sizeof(to) == 8 ? 0 : (to)(1ULL << (8 * sizeof(to) - 1)))                 \
  : nearbyint(a) <= (double)(least)     ? (least)                                                  \
  : (long double)nearbyint(a) >= (most) ? (most)                                                   \
                                        : (to)nearbyint(a)
#define CONVERSIONS(integer, name, least, most)                                                    \
  FROM(float, integer, "f2" name, CLAMPED(integer, least, most))                                   \
  FROM(double, integer, "d2" name, CLAMPED(integer, least, most))                                  \
  FROM(integer, float, name "2f", a)                                                               \
  FROM(integer, double, name "2d", a)

CONVERSIONS(int32_t, "i", INT32_MIN, INT32_MAX)
CONVERSIONS(uint32_t, "ui", 0, UINT32_MAX)
CONVERSIONS(int64_t, "ll", INT64_MIN, INT64_MAX)
CONVERSIONS(uint64_t, "ull", 0, UINT64_MAX)
FROM(double, float, "d2f", a)

SIMULATED(uint32_t, "d2i.lo", double a) { return __builtin_bit_cast(uint64_t, a); }
SIMULATED(uint32_t, "d2i.hi", double a) { return __builtin_bit_cast(uint64_t, a) >> 32; }
SIMULATED(double, "lohi.i2d", uint32_t low, uint32_t high) {
  return __builtin_bit_cast(double, (uint64_t)high << 32 | low);
}

SIMULATED(double, "select_if_equal", double a, double b, double equal, double other) {
  return a < b || a > b ? other : equal;
}

typedef unsigned __int128 Wide;
typedef struct {
  uint64_t low, high;
} Halves;

static Wide joined(uint64_t low, uint64_t high) { return (Wide)high << 64 | low; }
static Halves halves(Wide value) { return (Halves){(uint64_t)value, (uint64_t)(value >> 64)}; }

SIMULATED(int32_t, "mulhi.i", int32_t a, int32_t b) { return (int32_t)((int64_t)a * b >> 32); }
SIMULATED(uint32_t, "mulhi.ui", uint32_t a, uint32_t b) { return (uint64_t)a * b >> 32; }
SIMULATED(int64_t, "mulhi.ll", int64_t a, int64_t b) { return (int64_t)((__int128)a * b >> 64); }
SIMULATED(uint64_t, "mulhi.ull", uint64_t a, uint64_t b) { return (Wide)a * b >> 64; }
SIMULATED(uint32_t, "sad.i", int32_t a, int32_t b, uint32_t sum) {
  return sum + (a < b ? (uint32_t)b - a : (uint32_t)a - b);
}
SIMULATED(uint32_t, "sad.ui", uint32_t a, uint32_t b, uint32_t sum) {
  return sum + (a < b ? b - a : a - b);
}
SIMULATED(uint32_t, "bfind.shiftamt.u32", uint32_t a) { return a ? __builtin_clz(a) : ~0U; }

SIMULATED(uint32_t, "prmt", uint32_t low, uint32_t high, uint32_t choices) {
  uint32_t result = 0;
  for (int byte = 0; byte < 4; byte++, choices >>= 4) {
    uint32_t chosen = (((uint64_t)high << 32 | low) >> 8 * (choices & 7)) & 0xff;
    result |= (choices & 8 ? (chosen >> 7) * 0xff : chosen) << 8 * byte;
  }
  return result;
}

SIMULATED(Halves, "multiply_add_words", uint32_t a, uint32_t b, uint32_t c) {
  uint64_t result = (uint64_t)a * b + c;
  return (Halves){(uint32_t)result, result >> 32};
}
SIMULATED(Halves, "multiply_wide", uint64_t a, uint64_t b) { return halves((Wide)a * b); }
SIMULATED(Halves, "multiply_add_wide", uint64_t a, uint64_t b, uint64_t c) {
  return halves((Wide)a * b + c);
}
SIMULATED(Halves, "add_wide", uint64_t a_low, uint64_t a_high, uint64_t b_low, uint64_t b_high) {
  return halves(joined(a_low, a_high) + joined(b_low, b_high));
}
SIMULATED(Halves, "subtract_wide", uint64_t a_low, uint64_t a_high, uint64_t b_low,
          uint64_t b_high) {
  return halves(joined(a_low, a_high) - joined(b_low, b_high));
}
