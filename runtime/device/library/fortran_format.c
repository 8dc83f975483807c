// Reads a format: groups, repeat counts, literals, `X`, `/`, `:` and the data edit descriptors.
#include "fortran_output.h"

// Skips blanks, and gives a letter as a capital.
[[gnu::noinline]] static char peek(Output *out) {
  while (out->format < out->format_end && *out->format == ' ')
    out->format++;
  if (out->format == out->format_end)
    refuse(out, "the format ends before its last parenthesis");
  return (char)(*out->format >= 'a' && *out->format <= 'z' ? *out->format - 'a' + 'A'
                                                           : *out->format);
}

static bool take(Output *out, char letter) {
  const bool is_next = peek(out) == letter;
  out->format += is_next;
  return is_next;
}

[[gnu::noinline]] static int take_number(Output *out) {
  int number = ABSENT;
  while (peek(out) >= '0' && peek(out) <= '9')
    number = (number == ABSENT ? 0 : number * 10) + *out->format++ - '0';
  return number;
}

static void put_literal(Output *out, char quote) {
  put_blanks(out);
  while (out->format < out->format_end) {
    const char letter = *out->format++;
    if (letter == quote && (out->format == out->format_end || *out->format != quote))
      return;
    out->format += letter == quote;
    put(out, letter);
  }
}

static Edit take_edit(Output *out, char letter) {
  Edit edit = {letter == 'E' && take(out, 'S') ? (char)'S' : letter, take_number(out), ABSENT,
               ABSENT};
  if (take(out, '.'))
    edit.digits = take_number(out);
  if (letter == 'E' && take(out, 'E'))
    edit.exponent = take_number(out);
  const bool is_supported =
      letter == 'A'                    ? edit.width != 0
      : letter == 'I' || letter == 'L' ? edit.width != ABSENT
      : letter == 'G'                  ? edit.width == 0 && edit.digits == ABSENT
      : letter == 'F' || edit.letter == 'S'
          ? letter != 'S' && edit.width != ABSENT && edit.digits != ABSENT
          : (letter == 'E' || letter == 'D') && edit.width != ABSENT && edit.digits > 0;
  if (!is_supported)
    refuse(out,
           "a kernel's format may have only A, I, L, F, E, ES, D, G0, X, '/', ':' and literals");
  return edit;
}

Edit _FortranOutputNextEdit(Output *out, bool has_item) {
  if (out->depth == 0 && peek(out) != '(')
    refuse(out, "the format does not start with a parenthesis");
  while (out->repeats == 0) {
    const char *start = out->format;
    const int given = take(out, '*') ? INT32_MAX : take_number(out),
              count = given == ABSENT ? 1 : given;
    const char letter = peek(out);
    out->format++;
    if (letter == '(') {
      if (out->depth == DEEPEST_GROUP)
        refuse(out, "the format's groups are nested too deeply");
      if (out->depth <= 1)
        out->reversion = out->depth ? start : out->format;
      out->groups[out->depth].start = out->format, out->groups[out->depth++].repeats = count;
    } else if (letter == ')' && out->depth > 1) {
      if (--out->groups[out->depth - 1].repeats > 0)
        out->format = out->groups[out->depth - 1].start;
      else
        out->depth--;
    } else if ((letter == ')' || letter == ':') && !has_item) {
      break;
    } else if (letter == ')') {
      if (!out->has_edited)
        refuse(out, "the format has no edit descriptor for an item");
      end_record(out);
      out->format = out->reversion, out->has_edited = false;
    } else if (letter == '\'' || letter == '"') {
      put_literal(out, letter);
    } else if (letter == 'X') {
      out->blanks += count;
    } else if (letter == '/') {
      for (int record = 0; record < count; record++)
        end_record(out);
    } else if (letter != ',' && letter != ':') {
      out->edit = take_edit(out, letter), out->repeats = count, out->has_edited = true;
    }
  }
  out->repeats--;
  return out->edit;
}
