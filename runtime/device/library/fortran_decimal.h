// The exact decimal digits of a real. A digit's `power` is that of the ten which it multiplies.
#pragma once
#include <stdint.h>

enum { LIMB_DIGITS = 9, LIMB = 1000000000, MOST_LIMBS = 88 };

// The lowest limb is first, and its last digit has the power `scale`.
typedef struct {
  int count, scale;
  uint32_t limbs[MOST_LIMBS];
} Decimal;

static uint32_t ten_to(int power) {
  uint32_t result = 1;
  for (; power > 0; power--)
    result *= 10;
  return result;
}

static void multiply_add(Decimal *x, int first_limb, uint32_t factor, uint64_t carry) {
  for (int limb = first_limb; limb < x->count || carry; limb++, carry /= LIMB) {
    if (limb == x->count)
      x->limbs[x->count++] = 0;
    carry += (uint64_t)x->limbs[limb] * factor;
    x->limbs[limb] = carry % LIMB;
  }
}

// Sets `x` to `whole` * 2 ** `exponent`.
[[gnu::noinline]] static void expand(Decimal *x, uint64_t whole, int exponent) {
  x->count = 0, x->scale = exponent < 0 ? exponent : 0;
  multiply_add(x, 0, 1, whole);
  for (int left = __builtin_abs(exponent); left > 0; left -= LIMB_DIGITS) {
    const int step = left < LIMB_DIGITS ? left : LIMB_DIGITS;
    multiply_add(x, 0, exponent < 0 ? ten_to(step) >> step : 1 << step, 0);
  }
}

[[gnu::noinline]] static int digit(const Decimal *x, int power) {
  const int place = power - x->scale;
  if (place < 0 || place >= x->count * LIMB_DIGITS)
    return 0;
  return (int)(x->limbs[place / LIMB_DIGITS] / ten_to(place % LIMB_DIGITS) % 10);
}

// One more than the power of the first digit, or 0 for zero.
static int magnitude(const Decimal *x) {
  int power = x->scale + x->count * LIMB_DIGITS;
  while (x->count && !digit(x, power - 1))
    power--;
  return x->count ? power : 0;
}

// Rounds to even. The digits below `power` are left as they were.
static void round_at(Decimal *x, int power) {
  bool breaks_tie = digit(x, power) % 2;
  for (int below = x->scale; below < power - 1; below++)
    breaks_tie |= digit(x, below) != 0;
  if (digit(x, power - 1) + breaks_tie > 5)
    multiply_add(x, (power - x->scale) / LIMB_DIGITS, 1, ten_to((power - x->scale) % LIMB_DIGITS));
}

// Sets `x` to the magnitude of `value`. If `is_shortest`, it has only the digits that tell `value`
// from its neighbours among the reals of that size.
static void to_decimal(Decimal *x, double value, bool is_float, bool is_shortest) {
  const union {
    float narrow;
    uint32_t bits;
  } narrow = {(float)value};
  const union {
    double wide;
    uint64_t bits;
  } wide = {value};
  const int width = is_float ? 23 : 52, bias = is_float ? 127 : 1023;
  const uint64_t bits = is_float ? narrow.bits & INT32_MAX : wide.bits & INT64_MAX;
  const uint64_t fraction = bits & ((1UL << width) - 1), biased = bits >> width;
  const uint64_t whole = fraction | (uint64_t)(biased > 0) << width;
  const int exponent = (biased ? (int)biased : 1) - bias - width;
  if (!is_shortest || !whole)
    return expand(x, whole, whole ? exponent : 0);
  // The first 18 digits of the upper midpoint, the value and the lower midpoint.
  const int offsets[] = {2, 0, fraction ? -2 : -1};
  uint64_t heads[3] = {}, rounded = 0;
  int last = 0;
  for (int which = 0; which < 3; which++) {
    expand(x, 4 * whole + offsets[which], exponent - 2);
    last = which ? last : magnitude(x) - 18;
    for (int power = last + 17; power >= last; power--)
      heads[which] = heads[which] * 10 + digit(x, power);
  }
  int zeros = 18;
  for (uint64_t unit = (uint64_t)LIMB * LIMB;
       zeros > 0 && (rounded >= heads[0] || rounded <= heads[2]); zeros--)
    unit /= 10, rounded = (heads[1] + unit / 2) / unit * unit;
  for (; rounded % 10 == 0; rounded /= 10)
    last++;
  expand(x, rounded, 0);
  x->scale = last;
}
