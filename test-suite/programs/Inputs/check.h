#include <omp.h>
#include <stdio.h>
#include <stdlib.h>

/* The simulator is too slow for what it takes to fill a GPU. */
#ifdef SIMULATED
#define AT_SIZE(full, simulated) (simulated)
#else
#define AT_SIZE(full, simulated) (full)
#endif

/* Ends the test, naming the line, unless two integers are equal. */
#define EXPECT(actual, expected)                                                                   \
  do {                                                                                             \
    long long got_ = (long long)(actual), wanted_ = (long long)(expected);                         \
    if (got_ != wanted_) {                                                                         \
      printf("line %d: %s is %lld, not %lld\n", __LINE__, #actual, got_, wanted_);                 \
      exit(1);                                                                                     \
    }                                                                                              \
  } while (0)
