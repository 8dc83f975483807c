// A list item may start with a call, a cast or a conditional, which is evaluated once.
// RUN: %build %cxx -O2 %s -o %t && %cc -O1 -x c %s -o %t.c
// RUN: %run %t && %t.c
#include "../Inputs/check.h"
#ifdef __cplusplus
#include <vector>
#endif

enum { N = 8 };
struct Mesh {
  int count, *cells;
};
static int calls, first[N], second[N], cells[N];
static struct Mesh mesh = {N, cells};

static int *chosen(int which) { return calls++, which ? second : first; }
static struct Mesh *current(void) { return &mesh; }
static int is_present(const void *at) { return omp_target_is_present(at, omp_get_default_device()); }

#ifdef __cplusplus
template <class T> static T &at(std::vector<T> &all, int index) { return all[index]; }

template <class T> static void in_cxx(bool wants_left) {
  std::vector<T> values(N, 1);
  T left = 1, right = 2, *data = values.data();
#pragma omp target data map(values.data()[ : N])
  {
    values[2] = 5;
#pragma omp target update to(at<T>(values, 2))
#pragma omp target
    data[0] = data[2] + 1;
  }
  EXPECT(values[0], 6);
#pragma omp target enter data map(to : wants_left ? left : right)
  EXPECT(2 * is_present(&left) + is_present(&right), wants_left ? 2 : 1);
#pragma omp target exit data map(delete : (wants_left ? left : right))
  EXPECT(is_present(&left) + is_present(&right), 0);
}
#endif

int main(int count, char **words) {
  int *picked = second;
  void *untyped = second;
#pragma omp target teams distribute parallel for map(from : chosen(1)[ : N])
  for (int i = 0; i < N; i++)
    picked[i] = i;
  EXPECT(10 * calls + second[N - 1], 10 + N - 1);

#pragma omp target data map((count > 5 ? first : second)[ : N])
  {
    EXPECT(2 * is_present(first) + is_present(second), 1);
    second[0] = second[2] = second[4] = second[5] = 40;
#pragma omp target update to(((int *)untyped)[2 : 2 : 2], *chosen(1))
  }
  EXPECT(second[0] + second[2] + second[4] + second[5], 125);

  // The pointer in the structure is attached.
#pragma omp target data map(to : mesh) map(current()->cells[ : current()->count])
#pragma omp target
  mesh.cells[3] = 9;
  EXPECT(cells[3], 9);
#ifdef __cplusplus
  in_cxx<int>(true), in_cxx<long>(false);
#endif
}
