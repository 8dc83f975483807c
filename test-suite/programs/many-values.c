// A loop is a nest however many variables it uses, and whole structures are copied and cleared rightly in one.
// REQUIRES: gpu
// RUN: %build %cc -O2 %s -o %t
// RUN: %run env BERTH_SIM_MULTIPROCESSORS=2 %report %t 2> %t.report
// RUN: %run grep -c coalesced %t.report | grep -x 2 && grep merged %t.report
#include "Inputs/check.h"

#define EIGHT(with, name)                                                                          \
  with(name##0) with(name##1) with(name##2) with(name##3) with(name##4) with(name##5)              \
      with(name##6) with(name##7)
#define FORTY(with) EIGHT(with, a) EIGHT(with, b) EIGHT(with, c) EIGHT(with, d) EIGHT(with, e)
#define DECLARE(name) int name = count;
#define ADD(name) +name

enum { N = AT_SIZE(300007, 3001) };
static struct Pixel {
  short parts[3];
} pixels[N], cleared[N];
static int out[N];

int main(int count, char **arguments) {
  FORTY(DECLARE)
#pragma omp target teams distribute parallel for
  for (int i = 0; i < N; i++)
    out[i] = i FORTY(ADD);
  EXPECT(out[N - 1], N + 39);

  for (int i = 0; i < N; i++)
    cleared[i] = (struct Pixel){{1, 2, i % 100}};
#pragma omp target teams distribute parallel for
  for (int i = 0; i < N; i++) {
    pixels[i] = cleared[i];
    __builtin_memset(&cleared[i], count, sizeof *cleared);
  }
  for (int i = 0; i < N; i++)
    EXPECT(pixels[i].parts[2] + pixels[i].parts[0] + cleared[i].parts[2], i % 100 + 1 + 0x101);
}
