// The statements for which Flang calls a library: `stop`, and assignment to an array.
#include <stddef.h>
#include <stdint.h>

void *malloc(size_t bytes);
void free(void *memory);
void __assert_fail(const char *condition, const char *file, unsigned line, const char *function);

enum { ALLOCATABLE = 2, DERIVED_TYPE = 42 };

// `CFI_cdesc_t`.
typedef struct {
  char *base;
  size_t element_bytes;
  int32_t version;
  uint8_t rank;
  int8_t type;
  uint8_t attribute, extra;
  struct {
    int64_t lower, extent, stride;
  } dimensions[];
} Descriptor;

[[noreturn]] static void stop(const char *statement, const char *message, const char *file,
                              int line) {
  __assert_fail(message, file ? file : "", (unsigned)line, statement);
  __builtin_trap();
}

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

void _FortranAReportFatalUserError(const char *message, const char *file, int32_t line) {
  stop("Fortran", message, file, line);
}

static int64_t elements(const Descriptor *array) {
  int64_t count = 1;
  for (int dimension = 0; dimension < array->rank; dimension++)
    count *= array->dimensions[dimension].extent;
  return count;
}

// A scalar is every element.
static char *element(const Descriptor *array, int64_t number) {
  char *at = array->base;
  for (int dimension = 0; dimension < array->rank; dimension++) {
    at += number % array->dimensions[dimension].extent * array->dimensions[dimension].stride;
    number /= array->dimensions[dimension].extent;
  }
  return at;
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

static bool needs_allocation(const Descriptor *to, const Descriptor *from) {
  bool differs = !to->base;
  for (int dimension = 0; dimension < from->rank; dimension++)
    differs |= to->dimensions[dimension].extent != from->dimensions[dimension].extent;
  return to->attribute == ALLOCATABLE && differs;
}

void _FortranAAssign(Descriptor *to, const Descriptor *from, const char *file, int32_t line) {
  const size_t bytes = to->element_bytes;
  if (to->type == DERIVED_TYPE || bytes != from->element_bytes || needs_allocation(to, from))
    stop("assignment", "a kernel cannot reallocate, pad, or copy arrays of a derived type", file,
         line);
  const int64_t count = elements(to);
  if (count <= 0)
    return;
  const bool overlaps =
      end_of(to, false) < end_of(from, true) && end_of(from, false) < end_of(to, true);
  char *saved = overlaps ? malloc((size_t)count * bytes) : nullptr;
  if (overlaps && !saved)
    stop("assignment", "the device's heap has no room for a temporary array", file, line);
  for (int64_t number = 0; saved && number < count; number++)
    __builtin_memcpy(saved + number * bytes, element(from, number), bytes);
  for (int64_t number = 0; number < count; number++)
    __builtin_memcpy(element(to, number), saved ? saved + number * bytes : element(from, number),
                     bytes);
  free(saved);
}

void _FortranAAssignTemporary(Descriptor *to, const Descriptor *from, const char *file,
                              int32_t line) {
  _FortranAAssign(to, from, file, line);
}
