// The text of integers and reals, as Flang's library writes it.
#include "fortran_decimal.h"
#include "fortran_output.h"

void _FortranOutputInteger(Output *out, int64_t value, int least_digits) {
  if (value < 0)
    put(out, '-');
  const int start = out->length;
  for (uint64_t left = value < 0 ? -(uint64_t)value : (uint64_t)value; left || least_digits > 0;
       left /= 10, least_digits--)
    _FortranOutputInsert(out, start, (char)('0' + left % 10), 1);
}

static bool put_exponent(Output *out, int exponent, Edit edit) {
  const int size = __builtin_abs(exponent), least = edit.exponent != ABSENT ? edit.exponent
                                                    : edit.letter == 'G'    ? 1
                                                                            : 2;
  if (size < 100 || edit.exponent != ABSENT || !edit.letter || edit.letter == 'G')
    put(out, edit.letter == 'D' ? 'D' : 'E');
  put(out, exponent < 0 ? '-' : '+');
  const int start = out->length;
  _FortranOutputInteger(out, size, least ? least : 1);
  return edit.exponent <= 0 || out->length - start == edit.exponent;
}

bool _FortranOutputReal(Output *out, double value, bool is_float, Edit edit) {
  const int start = out->length;
  if (__builtin_signbit(value) && !__builtin_isnan(value))
    put(out, '-');
  if (!__builtin_isfinite(value)) {
    for (const char *name = __builtin_isnan(value) ? "NaN" : "Inf"; *name; name++)
      put(out, *name);
    return true;
  }
  Decimal x;
  const bool is_shortest = !edit.letter || edit.letter == 'G';
  to_decimal(&x, value, is_float, is_shortest);
  int top = magnitude(&x);
  // In a list, Flang chooses the form by the value rounded to one digit.
  const int rough = top + (!edit.letter && digit(&x, top - 1) == 9 && digit(&x, top - 2) >= 5);
  const bool is_fixed = is_shortest ? rough >= 0 && rough <= (is_float ? __FLT_DIG__ : __DBL_DIG__)
                                    : edit.letter == 'F';
  const int before_point = !edit.letter || edit.letter == 'S';
  if (!is_shortest) {
    round_at(&x, (is_fixed ? 0 : top - before_point) - edit.digits);
    top = magnitude(&x);
  }
  const int point = is_fixed ? 0 : top - before_point;
  const int last = !is_shortest ? point - edit.digits : x.scale < point ? x.scale : point;
  const int first_digit = out->length;
  for (int power = top - 1; power >= point; power--)
    put(out, (char)('0' + digit(&x, power)));
  put(out, '.');
  for (int power = point - 1; power >= last; power--)
    put(out, (char)('0' + digit(&x, power)));
  const bool fits = is_fixed || put_exponent(out, value == 0 ? 0 : point, edit);
  // The zero before the point is optional, unless it is the only digit.
  if (top <= point && (last == point || out->length - start < edit.width))
    _FortranOutputInsert(out, first_digit, '0', 1);
  return fits;
}
