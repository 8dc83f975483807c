// An output statement. Its text collects on the heap, and one `vprintf` prints it whole.
#pragma once
#include "fortran.h"

enum { ABSENT = -1, DEEPEST_GROUP = 8 };

// A data edit descriptor, such as `ES12.4E3`. Its letter is 'S' for `ES`, and 0 in a list.
typedef struct {
  char letter;
  int width, digits, exponent;
} Edit;

typedef struct {
  const char *file;
  int32_t line;
  char *text;
  // `blanks` are those of an `X`, which appear only if something follows them.
  int length, record, blanks;
  bool advances, follows_character, has_edited;
  // `format` is null for a list. `reversion` is where it starts again if items are left.
  const char *format, *format_end, *reversion;
  Edit edit;
  int repeats, depth;
  struct {
    const char *start;
    int repeats;
  } groups[DEEPEST_GROUP];
} Output;

[[noreturn]] static inline void refuse(const Output *out, const char *message) {
  stop("output", message, out->file, out->line);
}

// Inserts `count` of `letter` at `place`.
void _FortranOutputInsert(Output *out, int place, char letter, int count);
// Follows the format to its next data edit descriptor, or without an item to where it stops.
Edit _FortranOutputNextEdit(Output *out, bool has_item);
// These append a number without padding. A real returns whether its exponent fits.
void _FortranOutputInteger(Output *out, int64_t value, int least_digits);
bool _FortranOutputReal(Output *out, double value, bool is_float, Edit edit);

static inline void put(Output *out, char letter) {
  _FortranOutputInsert(out, out->length, letter, 1);
}

static inline void put_blanks(Output *out) {
  _FortranOutputInsert(out, out->length, ' ', out->blanks);
  out->blanks = 0;
}

static inline void end_record(Output *out) {
  put(out, '\n');
  out->record = out->length, out->blanks = 0;
}
