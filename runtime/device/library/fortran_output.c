// `print`, and `write` to the standard output.
#include "fortran_output.h"

int vprintf(const char *format, void *arguments);

enum { OUTPUT_UNIT = 6, LIST_COLUMNS = 79 };

Output *_FortranAioBeginExternalListOutput(int32_t unit, SOURCE) {
  if (unit != OUTPUT_UNIT)
    stop("output", "a kernel can write only to the standard output", file, line);
  Output *out = heap(sizeof *out, file, line);
  *out = (Output){.file = file, .line = line, .advances = true};
  return out;
}

Output *_FortranAioBeginExternalFormattedOutput(const char *format, size_t length,
                                                const Descriptor *array, int32_t unit, SOURCE) {
  Output *out = _FortranAioBeginExternalListOutput(unit, file, line);
  if (!format)
    refuse(out, "a kernel's format must be a scalar");
  out->format = format, out->format_end = format + length;
  return out;
}

bool _FortranAioSetAdvance(Output *out, const char *word, size_t length) {
  out->advances = length == 0 || (*word != 'n' && *word != 'N');
  return true;
}

int32_t _FortranAioEndIoStatement(Output *out) {
  if (out->format)
    _FortranOutputNextEdit(out, false);
  if (out->advances)
    end_record(out);
  put_blanks(out);
  put(out, ' ');
  out->text[out->length - 1] = 0;
  char *text = out->text;
  vprintf("%s", (void *)&text);
  free(text);
  free(out);
  return 0;
}

// A null character would end the text, so it becomes a blank.
[[gnu::noinline]] void _FortranOutputInsert(Output *out, int place, char letter, int count) {
  out->text = grow(out->text, out->length, count, out->file, out->line);
  __builtin_memmove(out->text + place + count, out->text + place, out->length - place);
  __builtin_memset(out->text + place, letter ? letter : ' ', count);
  out->length += count;
}

// Moves a list's text from `start` on to a new record, if it does not fit in this one.
static void wrap(Output *out, int start, bool needs_blank) {
  const bool overflows = out->length + needs_blank - out->record > LIST_COLUMNS;
  _FortranOutputInsert(out, start, ' ', needs_blank || (overflows && out->follows_character));
  if (overflows) {
    _FortranOutputInsert(out, start, '\n', 1);
    out->record = start + 1;
  }
}

static void put_characters(Output *out, const char *text, int length) {
  if (!out->format && (!out->follows_character || out->length == out->record)) {
    const int start = out->length;
    put(out, ' ');
    wrap(out, start, true);
    out->length--;
  }
  out->follows_character = true;
  for (int index = 0; index < length; index++) {
    put(out, text[index]);
    if (!out->format)
      wrap(out, out->length - 1, false);
  }
}

static bool suits(Edit edit, Category category) {
  const Category edited = edit.letter == 'A'   ? CHARACTER
                          : edit.letter == 'I' ? INTEGER
                          : edit.letter == 'L' ? LOGICAL
                                               : REAL;
  return !edit.letter || edit.letter == 'G' || edited == category;
}

// Appends the text of an item, and then right-justifies it in its field.
static void put_field(Output *out, Category category, const char *at, size_t bytes) {
  const Edit edit = out->format ? _FortranOutputNextEdit(out, true) : (Edit){0, 0, ABSENT, ABSENT};
  if (!suits(edit, category))
    refuse(out, "an edit descriptor does not suit the type of its item");
  put_blanks(out);
  const int start = out->length;
  bool fits = true;
  if (category == CHARACTER)
    put_characters(out, at, edit.width > 0 && edit.width < (int)bytes ? edit.width : (int)bytes);
  else if (category == INTEGER)
    _FortranOutputInteger(out, integer_at(at, bytes), edit.digits == ABSENT ? 1 : edit.digits);
  else if (category == LOGICAL)
    put(out, integer_at(at, bytes) ? 'T' : 'F');
  else
    fits = _FortranOutputReal(out, real_at(at, bytes), bytes == sizeof(float), edit);
  const int length = out->length - start, width = edit.width > 0 ? edit.width : length;
  fits &= length <= width;
  out->length = fits ? out->length : start;
  _FortranOutputInsert(out, start, fits ? ' ' : '*', fits ? width - length : width);
}

[[gnu::noinline]] static bool put_item(Output *out, Category category, const void *at,
                                       size_t bytes) {
  const int parts = category == COMPLEX ? 2 : 1;
  out->follows_character &= category == CHARACTER;
  const bool is_bracketed = parts == 2 && !out->format;
  for (int part = 0; part < parts; part++) {
    const int start = out->length;
    if (is_bracketed && part == 0)
      put(out, '(');
    put_field(out, parts == 2 ? REAL : category, (const char *)at + part * bytes / 2,
              bytes / parts);
    if (is_bracketed)
      put(out, part == 0 ? ',' : ')');
    if (!out->format && category != CHARACTER)
      wrap(out, start, part == 0);
  }
  return true;
}

#define SCALAR(name, category, Type)                                                               \
  bool _FortranAioOutput##name(Output *out, Type x) {                                              \
    return put_item(out, category, &x, sizeof x);                                                  \
  }
#define PAIR(name, Real)                                                                           \
  bool _FortranAioOutput##name(Output *out, Real x, Real y) {                                      \
    return put_item(out, COMPLEX, (Real[]){x, y}, 2 * sizeof x);                                   \
  }

SCALAR(Integer8, INTEGER, int8_t)
SCALAR(Integer16, INTEGER, int16_t)
SCALAR(Integer32, INTEGER, int32_t)
SCALAR(Integer64, INTEGER, int64_t)
SCALAR(Logical, LOGICAL, bool)
SCALAR(Real32, REAL, float)
SCALAR(Real64, REAL, double)
PAIR(Complex32, float)
PAIR(Complex64, double)

bool _FortranAioOutputAscii(Output *out, const char *text, size_t length) {
  return put_item(out, CHARACTER, text, length);
}

bool _FortranAioOutputDescriptor(Output *out, const Descriptor *array) {
  if (category_of(array) > CHARACTER)
    refuse(out, "a kernel cannot print an item of this type");
  for (int64_t number = 0; number < elements(array); number++)
    put_item(out, category_of(array), element(array, number), array->element_bytes);
  return true;
}
