// Runs each nest of random_nests.py at many sizes, with its arrays apart and aliased.
#include <cstdint>
#include <cstdio>
#include <vector>

template <class T> struct Case {
  T *in, *other, *weights, *out, *more;
  int n0, n1, n2, k, w, stride;
};

struct Sizes {
  int n0, n1, n2, k, w, stride;
};
Sizes sizes;
#pragma omp declare target(sizes)

#define UNPACK(given)                                                                              \
  T *in = given.in, *other = given.other, *weights = given.weights;                                \
  T *out = given.out, *more = given.more;                                                          \
  int n0 = given.n0, n1 = given.n1, n2 = given.n2, k = given.k, w = given.w;                       \
  int stride = given.stride;                                                                       \
  double sum = 0, most = 0

enum { INPUT = 6 << 20, WEIGHTS = 128 };
enum Aliasing { APART, IN_IS_OUT, MORE_IS_OUT, ONE_BLOCK };

// The three extents, then the rounds of an inner loop and the width of a window. The last two of each
// depth are large enough for merged threads, and no multiple of a tile.
#ifdef SIMULATED
// The same holds of these on two multiprocessors.
static const int SIZES[3][8][5] = {
    {{0, 1, 1, 3, 1}, {1, 1, 1, 0, 0}, {31, 1, 1, 64, 3}, {33, 1, 1, 65, 2},
     {1000, 1, 1, 1, 5}, {131, 1, 1, 97, 4}, {1101, 1, 1, 66, 3}, {2203, 1, 1, 9, 1}},
    {{0, 5, 1, 3, 1}, {5, 0, 1, 3, 1}, {1, 1, 1, 1, 1}, {1, 77, 1, 64, 0},
     {70, 3, 1, 95, 7}, {7, 41, 1, 96, 3}, {67, 71, 1, 35, 3}, {101, 91, 1, 5, 4}},
    {{3, 0, 4, 3, 1}, {1, 1, 1, 1, 1}, {2, 1, 70, 0, 2}, {65, 2, 1, 64, 3},
     {3, 5, 33, 70, 5}, {20, 20, 3, 3, 1}, {7, 9, 70, 33, 2}, {13, 17, 42, 4, 3}}};
#else
static const int SIZES[3][8][5] = {
    {{0, 1, 1, 3, 1}, {1, 1, 1, 0, 0}, {31, 1, 1, 64, 3}, {33, 1, 1, 65, 2},
     {1000, 1, 1, 1, 5}, {4099, 1, 1, 97, 4}, {70001, 1, 1, 66, 3}, {140003, 1, 1, 9, 1}},
    {{0, 5, 1, 3, 1}, {5, 0, 1, 3, 1}, {1, 1, 1, 1, 1}, {1, 77, 1, 64, 0},
     {300, 3, 1, 95, 7}, {97, 190, 1, 96, 3}, {777, 1001, 1, 67, 3}, {1250, 1021, 1, 5, 4}},
    {{3, 0, 4, 3, 1}, {1, 1, 1, 1, 1}, {2, 1, 70, 0, 2}, {65, 2, 1, 64, 3},
     {9, 31, 33, 70, 5}, {40, 40, 3, 3, 1}, {61, 63, 250, 65, 2}, {125, 127, 62, 4, 3}}};
#endif

template <class T> static std::vector<T> numbers(size_t count, uint32_t seed) {
  std::vector<T> all(count);
  for (T &one : all)
    one = (seed = seed * 1664525 + 1013904223) >> 30;
  return all;
}

// It stays on the device.
template <class T, int SEED> static T *input(size_t count) {
  static std::vector<T> all = numbers<T>(count, SEED);
  T *start = all.data();
#pragma omp target enter data map(to : start[ : count])
  return start;
}

template <class T> static void run(int number, double (*nest)(Case<T>), int depth, bool is_pointwise) {
  T *in = input<T, 1>(INPUT), *other = input<T, 2>(INPUT), *weights = input<T, 3>(WEIGHTS);
  for (const int *size : SIZES[depth - 1])
    for (Aliasing aliasing : {APART, IN_IS_OUT, MORE_IS_OUT, ONE_BLOCK}) {
      size_t count = (size_t)size[0] * size[1] * size[2] + 64;
      if (aliasing != APART && (!is_pointwise || count > 1 << 20))
        continue;
      std::vector<T> first = numbers<T>(2 * count, 4), second = numbers<T>(count, 5);
      T *out = first.data(), *more = second.data();
      Case<T> given = {in, other, weights, out, more, size[0], size[1], size[2], size[3], size[4], 3};
      given.in = aliasing == IN_IS_OUT ? out : aliasing == ONE_BLOCK ? out + count : in;
      given.more = aliasing == MORE_IS_OUT ? out : more;
      double reduced;
#pragma omp target data map(out[ : 2 * count], more[ : count])
      reduced = nest(given);
      uint64_t hash = 0;
      for (const std::vector<T> *array : {&first, &second})
        for (T one : *array)
          hash = hash * 1099511628211 + (int64_t)one;
      printf("nest %d, %d by %d by %d, aliasing %d: %016lx %.0f\n", number, size[0], size[1], size[2],
             aliasing, hash, reduced);
    }
}
