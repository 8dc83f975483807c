// <string.h>, and the functions of <stdlib.h> and <stdio.h> that need no state.
#include "../runtime.h"
#include <limits.h>

typedef unsigned char Byte;

int memcmp(const void *first, const void *second, size_t bytes);

int bcmp(const void *first, const void *second, size_t bytes) {
  return memcmp(first, second, bytes);
}

void *memcpy(void *to, const void *from, size_t bytes) { return __builtin_memcpy(to, from, bytes); }
void *memmove(void *to, const void *from, size_t bytes) {
  return __builtin_memmove(to, from, bytes);
}
void *memset(void *to, int value, size_t bytes) { return __builtin_memset(to, value, bytes); }

void *memchr(const void *start, int wanted, size_t bytes) {
  for (const Byte *at = start; bytes > 0; at++, bytes--)
    if (*at == (Byte)wanted)
      return (void *)at;
  return nullptr;
}

size_t strnlen(const char *text, size_t most) {
  size_t length = 0;
  while (length < most && text[length])
    length++;
  return length;
}

size_t strlen(const char *text) { return strnlen(text, SIZE_MAX); }

int strncmp(const char *first, const char *second, size_t most) {
  for (size_t i = 0; i < most; i++)
    if (first[i] != second[i] || !first[i])
      return (Byte)first[i] - (Byte)second[i];
  return 0;
}

int strcmp(const char *first, const char *second) { return strncmp(first, second, SIZE_MAX); }

char *strncpy(char *to, const char *from, size_t bytes) {
  const size_t length = strnlen(from, bytes);
  memset(to + length, 0, bytes - length);
  return memcpy(to, from, length);
}

char *strcpy(char *to, const char *from) { return memcpy(to, from, strlen(from) + 1); }

char *strncat(char *to, const char *from, size_t most) {
  char *end = to + strlen(to);
  const size_t length = strnlen(from, most);
  memcpy(end, from, length);
  end[length] = 0;
  return to;
}

char *strcat(char *to, const char *from) { return strncat(to, from, SIZE_MAX); }
char *strchr(const char *text, int wanted) { return memchr(text, wanted, strlen(text) + 1); }

char *strrchr(const char *text, int wanted) {
  for (size_t after = strlen(text) + 1; after > 0; after--)
    if (text[after - 1] == (char)wanted)
      return (char *)&text[after - 1];
  return nullptr;
}

char *strstr(const char *text, const char *wanted) {
  for (const size_t length = strlen(wanted); strncmp(text, wanted, length) != 0; text++)
    if (!*text)
      return nullptr;
  return (char *)text;
}

static size_t span(const char *text, const char *set, bool is_in_set) {
  size_t length = 0;
  while (text[length] && (strchr(set, text[length]) != nullptr) == is_in_set)
    length++;
  return length;
}

size_t strspn(const char *text, const char *set) { return span(text, set, true); }
size_t strcspn(const char *text, const char *set) { return span(text, set, false); }

char *strpbrk(const char *text, const char *set) {
  text += strcspn(text, set);
  return *text ? (char *)text : nullptr;
}

static int digit_of(char letter) {
  const int lower = letter | ' ';
  return letter >= '0' && letter <= '9' ? letter - '0'
         : lower >= 'a' && lower <= 'z' ? lower - 'a' + 10
                                        : INT_MAX;
}

typedef struct {
  unsigned long magnitude;
  bool is_negative, overflows;
} Integer;

// C23 has the prefix 0b.
static Integer read_integer(const char *text, char **end, int base, bool is_c23) {
  const char *at = text;
  while (*at == ' ' || (*at >= '\t' && *at <= '\r'))
    at++;
  Integer read = {.is_negative = *at == '-'};
  at += *at == '-' || *at == '+';
  const int letter = *at == '0' ? at[1] | ' ' : 0;
  const int prefix = letter == 'x' ? 16 : letter == 'b' && is_c23 ? 2 : 0;
  if (prefix && (base == 0 || base == prefix) && digit_of(at[2]) < prefix)
    at += 2, base = prefix;
  else if (base == 0)
    base = *at == '0' ? 8 : 10;
  for (; digit_of(*at) < base; text = ++at)
    read.overflows |= __builtin_mul_overflow(read.magnitude, base, &read.magnitude) ||
                      __builtin_add_overflow(read.magnitude, digit_of(*at), &read.magnitude);
  if (end)
    *end = (char *)text;
  return read;
}

static unsigned long as_unsigned(Integer read) {
  return read.overflows ? ULONG_MAX : read.is_negative ? -read.magnitude : read.magnitude;
}

static long as_signed(Integer read) {
  const bool is_extreme = read.overflows || read.magnitude > LONG_MAX;
  return !is_extreme ? (long)as_unsigned(read) : read.is_negative ? LONG_MIN : LONG_MAX;
}

#define DEFINE_READER(Result, name, convert)                                                       \
  Result name(const char *text, char **end, int base) {                                            \
    return convert(read_integer(text, end, base, false));                                          \
  }                                                                                                \
  Result __isoc23_##name(const char *text, char **end, int base) {                                 \
    return convert(read_integer(text, end, base, true));                                           \
  }

DEFINE_READER(long, strtol, as_signed)
DEFINE_READER(long long, strtoll, as_signed)
DEFINE_READER(unsigned long, strtoul, as_unsigned)
DEFINE_READER(unsigned long long, strtoull, as_unsigned)

long atol(const char *text) { return strtol(text, nullptr, 10); }
long long atoll(const char *text) { return strtol(text, nullptr, 10); }
int atoi(const char *text) { return (int)strtol(text, nullptr, 10); }

int puts(const char *text) { return vprintf("%s\n", (void *)&text) < 0 ? -1 : 1; }
int putchar(int letter) { return vprintf("%c", &letter) < 0 ? -1 : (Byte)letter; }

// Each gives the default NaN.
double nan(const char *payload) { return __builtin_nan(""); }
float nanf(const char *payload) { return __builtin_nanf(""); }
