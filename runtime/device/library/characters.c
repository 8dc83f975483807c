// <ctype.h> in the "C" locale, with the tables that glibc's macros read. Those start at -128.
#include <stdint.h>

#define WITHIN(c, first, last) ((c) >= (first) && (c) <= (last))
#define IS_upper(c) WITHIN(c, 'A', 'Z')
#define IS_lower(c) WITHIN(c, 'a', 'z')
#define IS_alpha(c) (IS_upper(c) || IS_lower(c))
#define IS_digit(c) WITHIN(c, '0', '9')
#define IS_xdigit(c) (IS_digit(c) || WITHIN(c, 'a', 'f') || WITHIN(c, 'A', 'F'))
#define IS_space(c) ((c) == ' ' || WITHIN(c, '\t', '\r'))
#define IS_print(c) WITHIN(c, ' ', '~')
#define IS_graph(c) WITHIN(c, '!', '~')
#define IS_blank(c) ((c) == ' ' || (c) == '\t')
#define IS_cntrl(c) (WITHIN(c, 0, 31) || (c) == 127)
#define IS_punct(c) (IS_graph(c) && !IS_alnum(c))
#define IS_alnum(c) (IS_alpha(c) || IS_digit(c))

// Each class with its bit.
#define CLASSES(EACH, c)                                                                           \
  EACH(blank, 0, c)                                                                                \
  EACH(cntrl, 1, c)                                                                                \
  EACH(punct, 2, c)                                                                                \
  EACH(alnum, 3, c)                                                                                \
  EACH(upper, 8, c)                                                                                \
  EACH(lower, 9, c)                                                                                \
  EACH(alpha, 10, c)                                                                               \
  EACH(digit, 11, c) EACH(xdigit, 12, c) EACH(space, 13, c) EACH(print, 14, c) EACH(graph, 15, c)

#define DEFINE_TEST(class, bit, c)                                                                 \
  int is##class(int c) { return IS_##class(c) << (bit); }
CLASSES(DEFINE_TEST, letter)

// glibc takes a negative `char` for the same byte, but for EOF.
#define AS_BYTE(c) (WITHIN(c, -128, -2) ? (c) + 256 : (c))
#define TO_LOWER(c) (IS_upper(c) ? (c) + ('a' - 'A') : AS_BYTE(c))
#define TO_UPPER(c) (IS_lower(c) ? (c) - ('a' - 'A') : AS_BYTE(c))

int tolower(int letter) { return TO_LOWER(letter); }
int toupper(int letter) { return TO_UPPER(letter); }

#define OR_BIT(class, bit, c) | IS_##class(c) << (bit)
#define BITS(c) (0 CLASSES(OR_BIT, c))
#define ROW_4(F, c) F(c), F((c) + 1), F((c) + 2), F((c) + 3)
#define ROW_16(F, c) ROW_4(F, c), ROW_4(F, (c) + 4), ROW_4(F, (c) + 8), ROW_4(F, (c) + 12)
#define ROW_64(F, c) ROW_16(F, c), ROW_16(F, (c) + 16), ROW_16(F, (c) + 32), ROW_16(F, (c) + 48)
#define ROW_128(F, c) ROW_64(F, c), ROW_64(F, (c) + 64)

#define DEFINE_TABLE(Entry, name, F)                                                               \
  const Entry *const *name(void) {                                                                 \
    static const Entry table[] = {ROW_128(F, -128), ROW_128(F, 0), ROW_128(F, 128)};               \
    static const Entry *const zero = table + 128;                                                  \
    return &zero;                                                                                  \
  }

DEFINE_TABLE(uint16_t, __ctype_b_loc, BITS)
DEFINE_TABLE(int32_t, __ctype_tolower_loc, TO_LOWER)
DEFINE_TABLE(int32_t, __ctype_toupper_loc, TO_UPPER)
