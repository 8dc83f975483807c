#include <omp.h>
#include <stdio.h>
#include <stdlib.h>

/* Ends the test, naming the line, unless two integers are equal. */
#define EXPECT(actual, expected)                                                                   \
  do {                                                                                             \
    long long got_ = (long long)(actual), wanted_ = (long long)(expected);                         \
    if (got_ != wanted_) {                                                                         \
      printf("line %d: %s is %lld, not %lld\n", __LINE__, #actual, got_, wanted_);                 \
      exit(1);                                                                                     \
    }                                                                                              \
  } while (0)
