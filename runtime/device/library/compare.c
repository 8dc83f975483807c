// This is apart from `strings.c`, since objects from plain Clang get it too.
#include <stddef.h>

int memcmp(const void *first, const void *second, size_t bytes) {
  const unsigned char *left = first, *right = second;
  for (size_t i = 0; i < bytes; i++)
    if (left[i] != right[i])
      return left[i] - right[i];
  return 0;
}
