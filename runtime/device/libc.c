// The ways to stop a kernel, and those functions of the C library that the plugin knows by name.
// `library/` has the others.
#include "runtime.h"

ENTRY void __assert_fail(const char *condition, const char *file, unsigned line,
                         const char *function) {
  __assertfail(condition, file, line, function, 1);
  __builtin_trap();
}

// Clang 19's name for vprintf.
ENTRY int __llvm_omp_vprintf(const char *format, void *arguments, uint32_t bytes) {
  return vprintf(format, arguments);
}

ENTRY void abort(void) { __builtin_trap(); }

ENTRY void *calloc(size_t count, size_t size) {
  size_t bytes;
  void *memory = __builtin_mul_overflow(count, size, &bytes) ? nullptr : malloc(bytes);
  return memory ? __builtin_memset(memory, 0, bytes) : nullptr;
}

// Stands for a function that would throw or end the program. The message may have `%zu` twice.
__attribute__((cold, noinline)) void __assert_stop(const char *file, unsigned line,
                                                   const char *kind, const char *format,
                                                   size_t first, size_t second) {
  enum { MOST_LETTERS = 160, MOST_DIGITS = 20 };
  char message[MOST_LETTERS + MOST_DIGITS + 1], *end = message;
  for (; *format && end < message + MOST_LETTERS; format++) {
    if (format[0] != '%' || format[1] != 'z' || format[2] != 'u') {
      *end++ = *format;
      continue;
    }
    size_t unit = 1;
    while (first / unit >= 10)
      unit *= 10;
    for (; unit > 0; unit /= 10)
      *end++ = (char)('0' + first / unit % 10);
    first = second, format += 2;
  }
  *end = 0;
  __assert_fail(message, file, line, kind);
}

void __cxa_pure_virtual(void) { __builtin_trap(); }

ENTRY void __kmpc_error(Ident *at, int32_t severity, const char *message) {
  enum { WARNING = 1 };
  const char *arguments[] = {severity == WARNING ? "warning" : "error", message ? message : ""};
  vprintf("berth: %s: an error directive: %s\n", (void *)arguments);
  if (severity != WARNING)
    __builtin_trap();
}
