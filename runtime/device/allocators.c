// OpenMP's allocators, which all use the device heap. Of their traits, a program can observe the
// alignment, the size of the pool and the fallback.
#include "runtime.h"

enum { TRAIT_ALIGNMENT = 2, TRAIT_POOL_SIZE = 4, TRAIT_FALLBACK = 5, TRAIT_FALLBACK_DATA = 6 };
enum { FALL_TO_DEFAULT = 11, FALL_TO_NULL, FALL_TO_ABORT, FALL_TO_ALLOCATOR };
enum { HEAP_ALIGNMENT = 16, DEFAULT_MEMORY = 1, FIRST_MADE_ALLOCATOR = 1024 };

// A handle that the program made is the address of a Pool plus 1. Where the fallback is the default
// memory no pool can show, and it is FIRST_MADE_ALLOCATOR plus the alignment.
typedef uintptr_t Allocator;

typedef struct {
  int32_t key;
  uintptr_t value;
} Trait;

typedef struct {
  size_t alignment, room, fallback;
  Allocator next;
} Pool;

// Comes before the memory that an allocator gives.
typedef struct {
  alignas(HEAP_ALIGNMENT) void *start;
  Pool *pool;
  size_t bytes;
  Allocator allocator;
} Header;

static inline size_t greater(size_t a, size_t b) { return a > b ? a : b; }

static inline Pool *pool_of(Allocator allocator) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  return allocator > FIRST_MADE_ALLOCATOR && allocator % 2 ? (Pool *)(allocator - 1) : nullptr;
}

ENTRY Allocator omp_init_allocator(uintptr_t space, int count, const Trait *traits) {
  Pool wanted = {.alignment = HEAP_ALIGNMENT, .room = INT64_MAX, .fallback = FALL_TO_DEFAULT};
  for (int i = 0; i < count; i++) {
    const uintptr_t value = traits[i].value;
    if (value == UINTPTR_MAX) // omp_atv_default
      continue;
    if (traits[i].key == TRAIT_ALIGNMENT)
      wanted.alignment = greater(value, HEAP_ALIGNMENT);
    else if (traits[i].key == TRAIT_POOL_SIZE)
      wanted.room = value;
    else if (traits[i].key == TRAIT_FALLBACK)
      wanted.fallback = value;
    else if (traits[i].key == TRAIT_FALLBACK_DATA)
      wanted.next = value;
  }
  if (wanted.fallback == FALL_TO_DEFAULT)
    return FIRST_MADE_ALLOCATOR + wanted.alignment;
  Pool *pool = __berth_allocate(sizeof(Pool));
  *pool = wanted;
  return (Allocator)pool + 1;
}

ENTRY void omp_destroy_allocator(Allocator allocator) {
  if (pool_of(allocator))
    free(pool_of(allocator));
}

static inline bool take_room(Pool *pool, size_t bytes) {
  size_t room = *(volatile size_t *)&pool->room;
  while (room >= bytes)
    if (__atomic_compare_exchange_n(&pool->room, &room, room - bytes, false, __ATOMIC_RELAXED,
                                    __ATOMIC_RELAXED))
      return true;
  return false;
}

static inline void give_room(Pool *pool, size_t bytes) {
  if (pool)
    __atomic_fetch_add(&pool->room, bytes, __ATOMIC_RELAXED);
}

static inline void *allocate(size_t alignment, size_t bytes, Allocator allocator) {
  Pool *pool = pool_of(allocator);
  const size_t padding = alignment - HEAP_ALIGNMENT + sizeof(Header);
  if (bytes + padding < bytes || (pool && !take_room(pool, bytes)))
    return nullptr;
  char *start = malloc(bytes + padding);
  if (!start) {
    give_room(pool, bytes);
    return nullptr;
  }
  char *result = start + padding - (uintptr_t)(start + padding) % alignment;
  ((Header *)result)[-1] =
      (Header){.start = start, .pool = pool, .bytes = bytes, .allocator = allocator};
  return result;
}

ENTRY void omp_set_default_allocator(Allocator allocator) {
  __berth_thread()->allocator = allocator;
}

ENTRY Allocator omp_get_default_allocator(void) {
  return __berth_thread()->allocator ? __berth_thread()->allocator : DEFAULT_MEMORY;
}

ENTRY void *omp_aligned_alloc(size_t alignment, size_t bytes, Allocator allocator) {
  if (bytes == 0)
    return nullptr;
  alignment = greater(alignment, HEAP_ALIGNMENT);
  allocator = allocator ? allocator : omp_get_default_allocator();
  for (Pool *pool = pool_of(allocator); pool; allocator = pool->next, pool = pool_of(allocator)) {
    alignment = greater(alignment, pool->alignment);
    void *memory = allocate(alignment, bytes, allocator);
    if (!memory && pool->fallback == FALL_TO_ABORT) {
      vprintf("berth: error: an allocator with abort_fb has no room for %lu bytes\n", &bytes);
      __builtin_trap();
    }
    if (memory || pool->fallback != FALL_TO_ALLOCATOR)
      return memory;
  }
  size_t trait = allocator > FIRST_MADE_ALLOCATOR ? allocator - FIRST_MADE_ALLOCATOR : 0;
  return allocate(greater(alignment, trait), bytes, allocator);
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
  if (!memory)
    return;
  const Header *header = (Header *)memory - 1;
  give_room(header->pool, header->bytes);
  free(header->start);
}

ENTRY void *omp_realloc(void *memory, size_t bytes, Allocator allocator, Allocator earlier) {
  if (!memory)
    return omp_alloc(bytes, allocator);
  const Header *header = (Header *)memory - 1;
  void *moved = omp_alloc(bytes, allocator ? allocator : header->allocator);
  if (moved)
    __builtin_memcpy(moved, memory, bytes < header->bytes ? bytes : header->bytes);
  if (moved || bytes == 0)
    omp_free(memory, earlier);
  return moved;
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
ENTRY void __kmpc_destroy_allocator(int32_t id, Allocator allocator) {
  omp_destroy_allocator(allocator);
}
