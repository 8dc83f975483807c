// Flang's descriptors, and what the parts of its library share.
#pragma once
#include <stddef.h>
#include <stdint.h>

void *malloc(size_t bytes);
void free(void *memory);
void __assert_fail(const char *condition, const char *file, unsigned line, const char *function);

// The last parameters of most functions: the statement's place in the source.
#define SOURCE const char *file, int32_t line

enum { ALLOCATABLE = 2, HAS_ADDENDUM = 1, ADDENDUM_BYTES = 16 };

typedef struct {
  int64_t lower, extent, stride;
} Dimension;

// `CFI_cdesc_t`. An addendum, which starts with a derived type's address, follows the dimensions.
typedef struct {
  char *base;
  size_t element_bytes;
  int32_t version;
  uint8_t rank;
  int8_t type;
  uint8_t attribute, extra;
  Dimension dimensions[];
} Descriptor;

typedef enum { INTEGER, LOGICAL, REAL, COMPLEX, CHARACTER, DERIVED, UNSUPPORTED } Category;

static inline Category category_of(const Descriptor *array) {
  const int8_t code = array->type;
  return code >= 7 && code <= 10                    ? INTEGER
         : (code >= 13 && code <= 15) || code == 39 ? LOGICAL
         : code == 27 || code == 28                 ? REAL
         : code == 34 || code == 35                 ? COMPLEX
         : code == 40                               ? CHARACTER
         : code == 42                               ? DERIVED
                                                    : UNSUPPORTED;
}

[[noreturn]] static inline void stop(const char *statement, const char *message, SOURCE) {
  __assert_fail(message, file ? file : "", (unsigned)line, statement);
  __builtin_trap();
}

static inline size_t descriptor_bytes(const Descriptor *array) {
  return sizeof *array + array->rank * sizeof(Dimension) +
         (array->extra & HAS_ADDENDUM ? ADDENDUM_BYTES : 0);
}

// The elements in the first `rank` dimensions.
static inline int64_t elements_below(const Descriptor *array, int rank) {
  int64_t count = 1;
  for (int dimension = 0; dimension < rank; dimension++)
    count *= array->dimensions[dimension].extent;
  return count;
}

static inline int64_t elements(const Descriptor *array) {
  return elements_below(array, array->rank);
}

// Counts in array element order. A scalar is every element.
static inline char *element(const Descriptor *array, int64_t number) {
  char *at = array->base;
  for (int dimension = 0; dimension < array->rank; dimension++) {
    const Dimension *along = &array->dimensions[dimension];
    at += (dimension + 1 < array->rank ? number % along->extent : number) * along->stride;
    number /= along->extent;
  }
  return at;
}

static inline int64_t integer_at(const void *at, size_t bytes) {
  return bytes == 1   ? *(const int8_t *)at
         : bytes == 2 ? *(const int16_t *)at
         : bytes == 4 ? *(const int32_t *)at
                      : *(const int64_t *)at;
}

static inline double real_at(const void *at, size_t bytes) {
  return bytes == 4 ? *(const float *)at : *(const double *)at;
}

// An absent mask selects every element.
static inline bool selects(const Descriptor *mask, int64_t number) {
  return !mask || integer_at(element(mask, number), mask->element_bytes);
}

static inline void *heap(size_t bytes, SOURCE) {
  void *memory = malloc(bytes ? bytes : 1);
  if (!memory)
    stop("Fortran", "the device's heap is full; raise BERTH_DEVICE_HEAP", file, line);
  return memory;
}

// Makes room for `more` bytes after `used`. Capacities are powers of two, so none is stored.
static inline void *grow(void *memory, size_t used, size_t more, SOURCE) {
  size_t capacity = 128;
  while (capacity < used + more)
    capacity *= 2;
  if (memory && (capacity == 128 || used > capacity / 2))
    return memory;
  void *larger = heap(capacity, file, line);
  if (memory)
    __builtin_memcpy(larger, memory, used);
  free(memory);
  return larger;
}

// Gives contiguous storage to an array that has its extents. Flang's code frees it.
static inline void allocate(Descriptor *array, size_t element_bytes, SOURCE) {
  size_t bytes = array->element_bytes = element_bytes;
  for (Dimension *along = array->dimensions; along < array->dimensions + array->rank; along++) {
    *along = (Dimension){1, along->extent, (int64_t)bytes};
    bytes *= along->extent;
  }
  array->base = heap(bytes, file, line);
}

static inline void copy_element(Descriptor *to, int64_t place, const Descriptor *from,
                                int64_t number) {
  __builtin_memcpy(element(to, place), element(from, number), to->element_bytes);
}

static inline void check_dim(int32_t dim, int rank, SOURCE) {
  if (dim < 1 || dim > rank)
    stop("Fortran", "'dim' is not a dimension of the array", file, line);
}

// Whether a copy of an element's bytes is all that its assignment takes.
bool _FortranIsPlain(const Descriptor *array);
