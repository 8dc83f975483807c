// The temporaries of contiguous arguments, array constructors and `forall`.
#include "fortran.h"

void _FortranACopyInAssign(Descriptor *copy, const Descriptor *array, SOURCE) {
  __builtin_memcpy(copy, array, descriptor_bytes(array));
  allocate(copy, array->element_bytes, file, line);
  for (int64_t number = 0; number < elements(array); number++)
    copy_element(copy, number, array, number);
}

// `array` is null for `intent(in)`.
void _FortranACopyOutAssign(Descriptor *array, const Descriptor *copy, SOURCE) {
  for (int64_t number = 0; array && number < elements(array); number++)
    copy_element(array, number, copy, number);
  free(copy->base);
}

// Flang's code has room for this. It allocates `to` itself if it knows the size.
typedef struct {
  Descriptor *to;
  int64_t count;
  const char *file;
  int32_t line;
  bool grows, takes_length;
} Constructor;

void _FortranAInitArrayConstructorVector(Constructor *vector, Descriptor *to, bool takes_length,
                                         SOURCE) {
  *vector = (Constructor){to, 0, file, line, !to->base, takes_length};
  if (vector->grows)
    to->dimensions[0] = (Dimension){1, 0, (int64_t)to->element_bytes};
}

void _FortranAPushArrayConstructorSimpleScalar(Constructor *vector, const void *value) {
  Descriptor *to = vector->to;
  const size_t bytes = to->element_bytes, used = vector->count++ * bytes;
  if (vector->grows) {
    to->base = grow(to->base, used, bytes, vector->file, vector->line);
    to->dimensions[0] = (Dimension){1, vector->count, (int64_t)bytes};
  }
  __builtin_memcpy(to->base + used, value, bytes);
}

void _FortranAPushArrayConstructorValue(Constructor *vector, const Descriptor *values) {
  if (vector->takes_length && vector->count == 0)
    vector->to->element_bytes = values->element_bytes;
  if (!_FortranIsPlain(values) || values->element_bytes != vector->to->element_bytes)
    stop("array constructor", "a kernel cannot pad, or make a deep copy", vector->file,
         vector->line);
  for (int64_t number = 0; number < elements(values); number++)
    _FortranAPushArrayConstructorSimpleScalar(vector, element(values, number));
}

// What a `forall` evaluates before it assigns: values, or the descriptors of its variables.
typedef struct {
  Descriptor **entries;
  size_t count;
  const char *file;
  int32_t line;
} Stack;

Stack *_FortranACreateDescriptorStack(SOURCE) {
  Stack *stack = heap(sizeof *stack, file, line);
  *stack = (Stack){nullptr, 0, file, line};
  return stack;
}

void _FortranAPushDescriptor(Stack *stack, const Descriptor *array) {
  const size_t bytes = descriptor_bytes(array);
  stack->entries = (Descriptor **)grow((void *)stack->entries, stack->count * sizeof(void *),
                                       sizeof(void *), stack->file, stack->line);
  stack->entries[stack->count++] =
      __builtin_memcpy(heap(bytes, stack->file, stack->line), array, bytes);
}

void _FortranADescriptorAt(const Stack *stack, uint64_t index, Descriptor *result) {
  __builtin_memcpy(result, stack->entries[index], descriptor_bytes(stack->entries[index]));
}

void _FortranADestroyDescriptorStack(Stack *stack) {
  for (size_t index = 0; index < stack->count; index++)
    free(stack->entries[index]);
  free((void *)stack->entries);
  free(stack);
}

Stack *_FortranACreateValueStack(SOURCE) { return _FortranACreateDescriptorStack(file, line); }

void _FortranAPushValue(Stack *stack, const Descriptor *value) {
  if (!_FortranIsPlain(value))
    stop("forall", "a kernel cannot make a deep copy", stack->file, stack->line);
  _FortranAPushDescriptor(stack, value);
  _FortranACopyInAssign(stack->entries[stack->count - 1], value, stack->file, stack->line);
}

void _FortranAValueAt(const Stack *stack, uint64_t index, Descriptor *result) {
  _FortranADescriptorAt(stack, index, result);
}

void _FortranADestroyValueStack(Stack *stack) {
  for (size_t index = 0; index < stack->count; index++)
    free(stack->entries[index]->base);
  _FortranADestroyDescriptorStack(stack);
}
