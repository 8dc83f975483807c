// The intrinsics that ask for an array's shape, or rearrange its elements.
#include "fortran.h"

int64_t _FortranASize(const Descriptor *array, SOURCE) { return elements(array); }

int64_t _FortranASizeDim(const Descriptor *array, int32_t dim, SOURCE) {
  check_dim(dim, array->rank, file, line);
  return array->dimensions[dim - 1].extent;
}

int64_t _FortranALboundDim(const Descriptor *array, int32_t dim, SOURCE) {
  return _FortranASizeDim(array, dim, file, line) ? array->dimensions[dim - 1].lower : 1;
}

bool _FortranAIsContiguous(const Descriptor *array) {
  bool has_gaps = false;
  for (int dimension = 0; dimension < array->rank; dimension++) {
    const Dimension *along = &array->dimensions[dimension];
    has_gaps |= along->extent != 1 &&
                along->stride != (int64_t)array->element_bytes * elements_below(array, dimension);
  }
  return !has_gaps || elements(array) == 0;
}

static void allocate_for(Descriptor *result, const Descriptor *source, SOURCE) {
  if (!_FortranIsPlain(source))
    stop("Fortran", "a kernel cannot make a deep copy", file, line);
  allocate(result, source->element_bytes, file, line);
}

void _FortranASpread(Descriptor *result, const Descriptor *source, int32_t dim, int64_t copies,
                     SOURCE) {
  check_dim(dim, result->rank, file, line);
  for (int dimension = 0; dimension < source->rank; dimension++)
    result->dimensions[dimension + (dimension >= dim - 1)] = source->dimensions[dimension];
  result->dimensions[dim - 1].extent = copies < 0 ? 0 : copies;
  allocate_for(result, source, file, line);
  const int64_t below = elements_below(source, dim - 1);
  for (int64_t number = 0; number < elements(result); number++)
    copy_element(result, number, source, number % below + number / below / copies * below);
}

void _FortranAPack(Descriptor *result, const Descriptor *source, const Descriptor *mask,
                   const Descriptor *vector, SOURCE) {
  int64_t count = 0, place = 0;
  for (int64_t number = 0; number < elements(source); number++)
    count += selects(mask, number);
  if (vector && elements(vector) < count)
    stop("pack", "'vector' is too short", file, line);
  result->dimensions[0].extent = vector ? elements(vector) : count;
  allocate_for(result, source, file, line);
  for (int64_t number = 0; number < elements(source); number++)
    if (selects(mask, number))
      copy_element(result, place++, source, number);
  for (; vector && place < elements(vector); place++)
    copy_element(result, place, vector, place);
}

void _FortranATransferSize(Descriptor *result, const Descriptor *source, const Descriptor *mold,
                           SOURCE, int64_t size) {
  if (result->rank)
    result->dimensions[0].extent = size < 0 ? 0 : size;
  allocate_for(result, mold, file, line);
  const int64_t each = (int64_t)source->element_bytes,
                room = elements(result) * (int64_t)mold->element_bytes;
  for (int64_t byte = 0; byte < room && byte < each * elements(source); byte++)
    result->base[byte] = element(source, byte / each)[byte % each];
}

void _FortranATransfer(Descriptor *result, const Descriptor *source, const Descriptor *mold,
                       SOURCE) {
  const size_t bytes = elements(source) * source->element_bytes, each = mold->element_bytes;
  _FortranATransferSize(result, source, mold, file, line,
                        each ? (int64_t)((bytes + each - 1) / each) : 0);
}

void _FortranATrim(Descriptor *result, const Descriptor *text, SOURCE) {
  if (category_of(text) != CHARACTER)
    stop("trim", "a kernel has only default characters", file, line);
  size_t length = text->element_bytes;
  while (length > 0 && text->base[length - 1] == ' ')
    length--;
  allocate(result, length, file, line);
  copy_element(result, 0, text, 0);
}
