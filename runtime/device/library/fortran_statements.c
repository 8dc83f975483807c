// The statements for which Flang calls a library: `stop`, and assignment to an array.
#include "fortran.h"

static const char *kind_of_stop(bool is_error) { return is_error ? "error stop" : "stop"; }

void _FortranAStopStatement(int32_t code, bool is_error, bool is_quiet) {
  stop(kind_of_stop(is_error), "a kernel cannot go on from here", nullptr, 0);
}

void _FortranAStopStatementText(const char *text, size_t length, bool is_error, bool is_quiet) {
  enum { MOST_LETTERS = 160 };
  char message[MOST_LETTERS + 1] = {};
  for (size_t letter = 0; letter < length && letter < MOST_LETTERS; letter++)
    message[letter] = text[letter];
  stop(kind_of_stop(is_error), message, nullptr, 0);
}

void _FortranAReportFatalUserError(const char *message, SOURCE) {
  stop("Fortran", message, file, line);
}

// The first byte, or one past the last.
static char *end_of(const Descriptor *array, bool is_upper) {
  char *at = array->base + (is_upper ? array->element_bytes : 0);
  for (int dimension = 0; dimension < array->rank; dimension++) {
    const int64_t stride = array->dimensions[dimension].stride;
    if ((stride > 0) == is_upper)
      at += (array->dimensions[dimension].extent - 1) * stride;
  }
  return at;
}

static bool needs_reallocation(const Descriptor *to, const Descriptor *from) {
  bool differs = false;
  for (int dimension = 0; dimension < from->rank; dimension++)
    differs |= to->dimensions[dimension].extent != from->dimensions[dimension].extent;
  return to->attribute == ALLOCATABLE && differs;
}

static void allocate_like(Descriptor *to, const Descriptor *from, SOURCE) {
  __builtin_memcpy(to->dimensions, from->dimensions, from->rank * sizeof(Dimension));
  allocate(to, to->element_bytes, file, line);
  for (int dimension = 0; dimension < from->rank; dimension++)
    to->dimensions[dimension].lower = from->dimensions[dimension].lower;
}

// An allocated array may be mapped, and then is not the device heap's to free.
void _FortranAAssign(Descriptor *to, const Descriptor *from, SOURCE) {
  const size_t bytes = to->element_bytes;
  if (!to->base && to->attribute == ALLOCATABLE && to->rank == from->rank)
    allocate_like(to, from, file, line);
  if (!_FortranIsPlain(to) || bytes != from->element_bytes || needs_reallocation(to, from) ||
      (!to->base && to->attribute == ALLOCATABLE))
    stop("assignment", "a kernel cannot reallocate, pad, or make a deep copy", file, line);
  const int64_t count = elements(to);
  if (count <= 0)
    return;
  const bool overlaps =
      end_of(to, false) < end_of(from, true) && end_of(from, false) < end_of(to, true);
  char *saved = overlaps ? heap((size_t)count * bytes, file, line) : nullptr;
  for (int64_t number = 0; saved && number < count; number++)
    __builtin_memcpy(saved + number * bytes, element(from, number), bytes);
  for (int64_t number = 0; number < count; number++)
    __builtin_memcpy(element(to, number), saved ? saved + number * bytes : element(from, number),
                     bytes);
  free(saved);
}

void _FortranAAssignTemporary(Descriptor *to, const Descriptor *from, SOURCE) {
  _FortranAAssign(to, from, file, line);
}
