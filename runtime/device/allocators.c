// OpenMP's allocators, which all use the device heap. Of their traits only alignment has an effect.
#include "runtime.h"

enum {
  TRAIT_ALIGNMENT = 2,
  HEAP_ALIGNMENT = 16,
  // The handle of an allocator that the program made is this plus its alignment.
  FIRST_MADE_ALLOCATOR = 1024,
};

typedef uintptr_t Allocator;

typedef struct {
  int32_t key;
  uintptr_t value;
} Trait;

ENTRY Allocator omp_init_allocator(uintptr_t space, int count, const Trait *traits) {
  uintptr_t alignment = 0;
  for (int i = 0; i < count; i++)
    if (traits[i].key == TRAIT_ALIGNMENT)
      alignment = traits[i].value;
  return FIRST_MADE_ALLOCATOR + alignment;
}

ENTRY void omp_destroy_allocator(Allocator allocator) {}

// The word before the result holds the address that the heap gave.
ENTRY void *omp_aligned_alloc(size_t alignment, size_t bytes, Allocator allocator) {
  size_t trait = allocator > FIRST_MADE_ALLOCATOR ? allocator - FIRST_MADE_ALLOCATOR : 0;
  alignment = alignment > trait ? alignment : trait;
  alignment = alignment > HEAP_ALIGNMENT ? alignment : HEAP_ALIGNMENT;
  char *memory = bytes > 0 && bytes + alignment > bytes ? malloc(bytes + alignment) : nullptr;
  if (!memory)
    return nullptr;
  void **result = (void **)(memory + alignment - (uintptr_t)memory % alignment);
  result[-1] = memory;
  return (void *)result;
}

ENTRY void *omp_aligned_calloc(size_t alignment, size_t count, size_t size, Allocator allocator) {
  size_t bytes;
  void *memory = __builtin_mul_overflow(count, size, &bytes)
                     ? nullptr
                     : omp_aligned_alloc(alignment, bytes, allocator);
  return memory ? __builtin_memset(memory, 0, bytes) : nullptr;
}

ENTRY void *omp_alloc(size_t bytes, Allocator allocator) {
  return omp_aligned_alloc(1, bytes, allocator);
}
ENTRY void *omp_calloc(size_t count, size_t size, Allocator allocator) {
  return omp_aligned_calloc(1, count, size, allocator);
}

ENTRY void omp_free(void *memory, Allocator allocator) {
  if (memory)
    free(((void **)memory)[-1]);
}

// Clang's code takes the result for a variable, and does not check it.
ENTRY void *__kmpc_aligned_alloc(int32_t id, size_t alignment, size_t bytes, Allocator allocator) {
  void *memory = omp_aligned_alloc(alignment, bytes ? bytes : 1, allocator);
  if (!memory)
    __berth_out_of_heap(bytes);
  return memory;
}

ENTRY void *__kmpc_alloc(int32_t id, size_t bytes, Allocator allocator) {
  return __kmpc_aligned_alloc(id, 1, bytes, allocator);
}
ENTRY void __kmpc_free(int32_t id, void *memory, Allocator allocator) {
  omp_free(memory, allocator);
}
ENTRY Allocator __kmpc_init_allocator(int32_t id, uintptr_t space, int count, const Trait *traits) {
  return omp_init_allocator(space, count, traits);
}
ENTRY void __kmpc_destroy_allocator(int32_t id, Allocator allocator) {}
