// The reductions that Flang does not inline: `norm2`, `findloc`, and those with `back` or with a
// `dim` that is not constant.
#include "fortran.h"

typedef enum { SUM, PRODUCT, COUNT, NORM2, MAXVAL, MINVAL, MAXLOC, MINLOC, FINDLOC } Operation;

typedef struct {
  Operation operation;
  const Descriptor *array, *mask, *wanted;
  bool back;
} Reduction;

// The numbers of the elements that give one result.
typedef struct {
  int64_t first, step, count;
} Slice;

// An integer or a logical is in both fields.
typedef struct {
  int64_t whole;
  double real;
} Number;

static Number number_at(const Descriptor *array, int64_t number) {
  if (category_of(array) == REAL)
    return (Number){0, real_at(element(array, number), array->element_bytes)};
  int64_t whole = integer_at(element(array, number), array->element_bytes);
  whole = category_of(array) == LOGICAL ? whole != 0 : whole;
  return (Number){whole, (double)whole};
}

static void store(Descriptor *array, int64_t number, Number value) {
  char *at = element(array, number);
  if (category_of(array) != REAL)
    __builtin_memcpy(at, &value.whole, array->element_bytes);
  else if (array->element_bytes == sizeof(float))
    *(float *)at = (float)value.real;
  else
    *(double *)at = value.real;
}

static double squares(const Descriptor *array, Slice slice, double scale) {
  double sum = 0;
  for (int64_t index = 0; index < slice.count; index++) {
    const double x =
        scale * real_at(element(array, slice.first + index * slice.step), array->element_bytes);
    sum += x * x;
  }
  return sum;
}

// Scales the elements only if their squares overflow or underflow.
static double norm2(const Descriptor *array, Slice slice) {
  const double sum = squares(array, slice, 1), scale = sum > 1 ? 0x1p-600 : 0x1p600;
  return sum > 0x1p-900 && sum <= __DBL_MAX__
             ? __builtin_sqrt(sum)
             : __builtin_sqrt(squares(array, slice, scale)) / scale;
}

// A location counts from 1 within the slice.
[[gnu::noinline]] static Number reduce(const Reduction *how, Slice slice) {
  const Operation operation = how->operation;
  if (operation == NORM2)
    return (Number){0, norm2(how->array, slice)};
  const bool is_real =
      category_of(how->array) == REAL || (how->wanted && category_of(how->wanted) == REAL);
  const bool is_maximum = operation == MAXVAL || operation == MAXLOC;
  const Number huge = {INT64_MAX >> (64 - 8 * how->array->element_bytes),
                       how->array->element_bytes == sizeof(float) ? __FLT_MAX__ : __DBL_MAX__};
  Number result = operation == FINDLOC   ? number_at(how->wanted, 0)
                  : is_maximum           ? (Number){~huge.whole, -huge.real}
                  : operation >= MINVAL  ? huge
                  : operation == PRODUCT ? (Number){1, 1}
                                         : (Number){};
  int64_t location = 0;
  for (int64_t index = 0; index < slice.count; index++) {
    if (!selects(how->mask, slice.first + index * slice.step))
      continue;
    const Number x = number_at(how->array, slice.first + index * slice.step);
    const bool is_equal = is_real ? x.real == result.real : x.whole == result.whole;
    const bool is_beyond = is_real ? (is_maximum ? x.real > result.real : x.real < result.real)
                                   : (is_maximum ? x.whole > result.whole : x.whole < result.whole);
    if (operation == SUM || operation == COUNT)
      result = (Number){(int64_t)((uint64_t)result.whole + x.whole), result.real + x.real};
    else if (operation == PRODUCT)
      result = (Number){(int64_t)((uint64_t)result.whole * x.whole), result.real * x.real};
    else if (operation == FINDLOC)
      location = is_equal && (how->back || !location) ? index + 1 : location;
    else if (!location || is_beyond || (is_equal && how->back) ||
             (__builtin_isnan(result.real) && (how->back || !__builtin_isnan(x.real))))
      result = x, location = index + 1;
  }
  return operation >= MAXLOC ? (Number){location, 0} : result;
}

static void check_types(const Reduction *how, SOURCE) {
  if (category_of(how->array) > REAL || (how->wanted && category_of(how->wanted) > REAL))
    stop("reduction", "a kernel has this form only for integers, reals and logicals", file, line);
}

[[gnu::noinline]] static void reduce_along(Descriptor *result, Reduction how, int32_t dim, SOURCE) {
  const Descriptor *array = how.array;
  check_types(&how, file, line);
  check_dim(dim, array->rank, file, line);
  for (int dimension = 0; dimension < result->rank; dimension++)
    result->dimensions[dimension] = array->dimensions[dimension + (dimension >= dim - 1)];
  allocate(result, result->element_bytes, file, line);
  const int64_t step = elements_below(array, dim - 1), count = array->dimensions[dim - 1].extent;
  for (int64_t number = 0; number < elements(result); number++)
    store(result, number,
          reduce(&how, (Slice){number % step + number / step * step * count, step, count}));
}

[[gnu::noinline]] static void locate(Descriptor *result, Reduction how, SOURCE) {
  check_types(&how, file, line);
  result->dimensions[0].extent = how.array->rank;
  allocate(result, result->element_bytes, file, line);
  const int64_t found = reduce(&how, (Slice){0, 1, elements(how.array)}).whole;
  for (int dimension = 0; dimension < how.array->rank; dimension++) {
    const int64_t extent = how.array->dimensions[dimension].extent;
    store(result, dimension,
          (Number){found ? (found - 1) / elements_below(how.array, dimension) % extent + 1 : 0, 0});
  }
}

double _FortranANorm2_8(const Descriptor *array, SOURCE, int32_t dim) {
  return norm2(array, (Slice){0, 1, elements(array)});
}

float _FortranANorm2_4(const Descriptor *array, SOURCE, int32_t dim) {
  return (float)__builtin_sqrt(squares(array, (Slice){0, 1, elements(array)}, 1));
}

// Flang's descriptor of a result already has its type, so `kind` is not read.
#define ARRAYS Descriptor *result, const Descriptor *array
#define OPTIONS SOURCE, const Descriptor *mask, bool back
#define ALONG(name, operation, mask, wanted, back, ...)                                            \
  void _FortranA##name##Dim(ARRAYS, __VA_ARGS__) {                                                 \
    reduce_along(result, (Reduction){operation, array, mask, wanted, back}, dim, file, line);      \
  }
#define WHOLE(name, operation, wanted, ...)                                                        \
  void _FortranA##name(ARRAYS, __VA_ARGS__, OPTIONS) {                                             \
    locate(result, (Reduction){operation, array, mask, wanted, back}, file, line);                 \
  }
#define VALUES(name, operation)                                                                    \
  ALONG(name, operation, mask, nullptr, false, int32_t dim, SOURCE, const Descriptor *mask)
#define LOCATIONS(name, operation)                                                                 \
  ALONG(name, operation, mask, nullptr, back, int32_t kind, int32_t dim, OPTIONS)                  \
  WHOLE(name##Integer4, operation, nullptr, int32_t kind)                                          \
  WHOLE(name##Integer8, operation, nullptr, int32_t kind)                                          \
  WHOLE(name##Real4, operation, nullptr, int32_t kind)                                             \
  WHOLE(name##Real8, operation, nullptr, int32_t kind)

VALUES(Sum, SUM)
VALUES(Product, PRODUCT)
VALUES(Maxval, MAXVAL)
VALUES(Minval, MINVAL)
LOCATIONS(Maxloc, MAXLOC)
LOCATIONS(Minloc, MINLOC)
ALONG(Norm2, NORM2, nullptr, nullptr, false, int32_t dim, SOURCE)
ALONG(Count, COUNT, nullptr, nullptr, false, int32_t dim, int32_t kind, SOURCE)
ALONG(Findloc, FINDLOC, mask, wanted, back, const Descriptor *wanted, int32_t kind, int32_t dim,
      OPTIONS)
WHOLE(Findloc, FINDLOC, wanted, const Descriptor *wanted, int32_t kind)
