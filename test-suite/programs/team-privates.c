// A private copy in a team's code is apart from its original, also where a parallel region shares that.
// RUN: %build %cc -O0 %s -o %t.0 && %cc -O2 -Wno-pass-failed %s -o %t.2
// RUN: %run %t.0 && %t.2
#include "Inputs/check.h"

enum { N = 8 };

int main(int count, char **arguments) {
  int out[4][N];
#pragma omp target teams distribute map(from : out)
  for (int team = 0; team < count; team++) {
    int sum = 1, kept = 2, step = 4;
#pragma omp simd reduction(+ : sum) private(kept) linear(step : 2)
    for (int i = 0; i < count + 2; i++) {
      kept = step;
      sum += kept;
    }
#pragma omp parallel for
    for (int j = 0; j < N; j++)
      out[0][j] = sum, out[1][j] = kept, out[2][j] = step;
  }
#pragma omp target teams num_teams(1) map(out)
  {
    int kept = 3;
#pragma omp distribute private(kept)
    for (int i = 0; i < count; i++) {
      kept = 10;
#pragma omp parallel for
      for (int j = 0; j < N; j++)
        out[3][j] = kept;
    }
#pragma omp parallel for
    for (int j = 0; j < N; j++)
      out[3][j] += kept;
  }
  EXPECT(out[0][N - 1], 1 + 4 + 6 + 8);
  EXPECT(out[1][N - 1], 2);
  EXPECT(out[2][N - 1], 8);
  EXPECT(out[3][N - 1], 13);

  // Clang counts this empty loop's iterations as 2^31.
  long total = 0;
#pragma omp target teams distribute simd reduction(+ : total)
  for (int i = 1; i <= count - 3; i += 2) {
#pragma omp simd reduction(+ : total)
    for (int j = 0; j < count; j++)
      total += out[0][j];
  }
  EXPECT(total, 0);
}
