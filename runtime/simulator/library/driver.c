// The functions that the CUDA driver provides to kernels.
#include "simulator.h"
#include <stdio.h>
#include <string.h>

enum { LONGEST_DIRECTIVE = 64 };

SIMULATED(void *, "malloc", size_t bytes) { return hooks->allocate(bytes); }
SIMULATED(void, "free", void *memory) { hooks->free(site, memory); }

SIMULATED(void, "__assertfail", const char *condition, const char *file, unsigned line,
          const char *function, size_t character_bytes) {
  fprintf(stderr, "%s:%u: %s: Assertion `%s` failed.\n", file, line, function, condition);
  hooks->stop(site, "an assertion fails");
}

// Each argument follows the last, at a multiple of its size.
static const void *take(const char **arguments, size_t bytes) {
  const char *next = *arguments + (-(uintptr_t)*arguments & (bytes - 1));
  *arguments = next + bytes;
  return next;
}

#define TAKE(type) (*(type const *)take(arguments, sizeof(type)))

// Prints the directive at `format`, and returns what follows it.
static const char *print_directive(const char *format, const char **arguments) {
  char directive[LONGEST_DIRECTIVE + 16] = "%";
  size_t length = 1;
  bool is_long = false;
  for (format++; *format && strchr("#0123456789-+ .*hlzjt", *format); format++) {
    is_long |= strchr("lzjt", *format) != nullptr;
    if (*format == '*' && length < LONGEST_DIRECTIVE)
      length += snprintf(directive + length, sizeof directive - length, "%d", TAKE(int));
    else if (length < LONGEST_DIRECTIVE)
      directive[length++] = *format;
  }
  if (!*format)
    return format;
  directive[length] = *format;
  if (strchr("aAeEfFgG", *format))
    printf(directive, TAKE(double));
  else if (strchr("sp", *format))
    printf(directive, TAKE(char *));
  else if (!strchr("cdiouxX", *format))
    fputs(*format == '%' ? "%" : directive, stdout);
  else if (is_long)
    printf(directive, TAKE(long));
  else
    printf(directive, TAKE(int));
  return format + 1;
}

// As on a GPU, it returns the number of directives.
SIMULATED(int, "vprintf", const char *format, const char *arguments) {
  int count = 0;
  hooks->own_registers();
  flockfile(stdout);
  while (*format) {
    if (*format == '%') {
      count += format[1] != '%';
      format = print_directive(format, &arguments);
    } else {
      putchar(*format++);
    }
  }
  funlockfile(stdout);
  return count;
}
