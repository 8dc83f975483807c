// The functions that the CUDA driver provides to kernels.
#include "simulator.h"
#include <stdio.h>
#include <stdlib.h>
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

static const char *checked(const Site *site, char *text) {
  return text ? hooks->access(site, __builtin_frame_address(0), text, 1, nullptr) : text;
}

// Prints the directive at `format`, and returns what follows it.
static const char *print_directive(const Site *site, FILE *out, const char *format,
                                   const char **arguments) {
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
    fprintf(out, directive, TAKE(double));
  else if (*format == 's')
    fprintf(out, directive, checked(site, TAKE(char *)));
  else if (*format == 'p')
    fprintf(out, directive, TAKE(char *));
  else if (!strchr("cdiouxX", *format))
    fputs(*format == '%' ? "%" : directive, out);
  else if (is_long)
    fprintf(out, directive, TAKE(long));
  else
    fprintf(out, directive, TAKE(int));
  return format + 1;
}

// As on a GPU, it returns the number of directives.
SIMULATED(int, "vprintf", const char *format, const char *arguments) {
  int count = 0;
  hooks->own_registers();
  // Other threads may run while a text is checked, so the output is written at once.
  char *text;
  size_t bytes;
  FILE *out = open_memstream(&text, &bytes);
  if (!out)
    return -2;
  while (*format) {
    if (*format == '%') {
      count += format[1] != '%';
      format = print_directive(site, out, format, &arguments);
    } else {
      fputc(*format++, out);
    }
  }
  fclose(out);
  fwrite(text, 1, bytes, stdout);
  free(text);
  return count;
}
