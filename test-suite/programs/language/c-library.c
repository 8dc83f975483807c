// The C library's functions give in a kernel what they give on the host.
// RUN: %build %cc -O2 %s -lm -o %t && %cc -O0 %s -lm -o %t.debug
// RUN: %build %cc -O1 -fno-builtin %s -lm -o %t.calls
// RUN: %run for program in %t %t.debug %t.calls; do $program | FileCheck %s || exit; done
// CHECK: harbour
// CHECK-NEXT: !
#include "../Inputs/check.h"
#include <ctype.h>
#include <math.h>
#include <string.h>

enum { TEXTS = 14, LETTERS = 24, RESULTS = 6000 };

static long offset(const void *found, const char *text) {
  return found ? (char *)found - text : -1;
}
static int sign(int number) { return (number > 0) - (number < 0); }

static long *of_texts(long *out, const char *text, const char *other) {
  char buffer[3 * LETTERS], *end;
  *out++ = strlen(text), *out++ = strnlen(text, 3), *out++ = sign(strcmp(text, other));
  *out++ = sign(strncmp(text, other, 2)), *out++ = sign(memcmp(text, other, 5));
  *out++ = offset(strchr(text, *other), text), *out++ = offset(strrchr(text, *other), text);
  *out++ = offset(strstr(text, other), text), *out++ = offset(strpbrk(text, other), text);
  *out++ = offset(memchr(text, 'r', LETTERS), text);
  *out++ = strspn(text, other), *out++ = strcspn(text, other);
  memset(buffer, 'x', sizeof buffer);
  strncpy(buffer, text, 9);
  *out++ = buffer[8] + 256 * buffer[9];
  *out++ = strlen(strncat(strcat(strcpy(buffer, text), other), text, 2));
  memmove(buffer + 1, buffer, strlen(buffer));
  *out++ = buffer[2];
  const int base = (int[]){0, 10, 16, 8, 36}[strlen(other) % 5];
  *out++ = strtol(text, &end, base), *out++ = end - text;
  *out++ = (long)strtoul(text, NULL, base), *out++ = strlen(text) < 9 ? atoi(text) : 0;
  return out;
}

static long *of_letter(long *out, int letter) {
  int classes[] = {isalnum(letter), isalpha(letter), isblank(letter),   iscntrl(letter),
                   isdigit(letter), isgraph(letter), islower(letter),   isprint(letter),
                   ispunct(letter), isspace(letter), (isupper)(letter), (isxdigit)(letter)};
  *out = 0;
  for (int index = 0; index < 12; index++)
    *out = 2 * *out + (classes[index] != 0);
  *++out = toupper(letter), *++out = (tolower)(letter);
  return out + 1;
}

static void compute(long *out, char texts[][LETTERS], double x) {
  for (int first = 0; first < TEXTS; first++)
    for (int second = 0; second < TEXTS; second++)
      out = of_texts(out, texts[first], texts[second]);
  for (int letter = -1; letter < 256; letter++)
    out = of_letter(out, letter);
  const double reals[] = {__builtin_sin(x),    __builtin_exp2(x),       __builtin_pow(x, x),
                          __builtin_log10f(x), __builtin_fmod(1e18, x), __builtin_atan2(x, 2),
                          __builtin_tanh(x),   __builtin_ldexp(x, x),   __builtin_lround(x),
                          __builtin_cbrt(x),   __builtin_powi(x, x),    isnan(nan(""))};
  for (int index = 0; index < 12; index++)
    *out++ = lround(1e4 * reals[index]);
}

int main(int count, char **words) {
  char texts[TEXTS][LETTERS] = {"",
                                "harbour",
                                "bour",
                                "r",
                                "\xe9t\xe9",
                                " \t-42x",
                                "+0x1fg",
                                "0x",
                                "017",
                                "9223372036854775807",
                                "-9223372036854775808",
                                "99999999999999999999",
                                "-",
                                "zz"};
  static long on_host[RESULTS], on_device[RESULTS];
  const double x = count + 1.7;
  compute(on_host, texts, x);
#pragma omp target map(on_device)
  {
    compute(on_device, texts, x);
    puts(texts[1]);
    putchar('!');
  }
  for (int index = 0; index < RESULTS; index++)
    EXPECT(on_device[index] != on_host[index] ? index : -1, -1);
}
