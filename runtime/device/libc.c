// What device code may use of the C library, beyond libm and what the CUDA driver provides.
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

ENTRY int memcmp(const void *first, const void *second, size_t bytes) {
  const unsigned char *a = first, *b = second;
  for (size_t i = 0; i < bytes; i++)
    if (a[i] != b[i])
      return a[i] - b[i];
  return 0;
}
