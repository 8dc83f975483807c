// An allocator whose blocks have a header that glibc would take for a huge chunk.
#include <stddef.h>
#include <string.h>

extern "C" void *__libc_malloc(size_t);
extern "C" void __libc_free(void *);

enum : size_t { PLAIN = 0x7000002, ALIGNED = 0x8000002 };

static void *take(size_t bytes) {
  size_t *header = (size_t *)__libc_malloc(bytes + 16);
  header[0] = bytes, header[1] = PLAIN;
  return header + 2;
}

static void give(void *block) {
  const size_t tag = block ? ((size_t *)block)[-1] : ALIGNED;
  if (tag == PLAIN)
    __libc_free((size_t *)block - 2);
  else if (tag != ALIGNED)
    __builtin_trap();
}

#if defined(WRAPPED)
extern "C" void *__wrap_malloc(size_t bytes) { return take(bytes); }
extern "C" void __wrap_free(void *block) { give(block); }
#elif defined(OPERATORS)
// The library's array forms call these.
void *operator new(size_t bytes) { return take(bytes); }
void operator delete(void *block) noexcept { give(block); }
#else
extern "C" {
void *malloc(size_t bytes) { return take(bytes); }
void free(void *block) { give(block); }
void *calloc(size_t count, size_t bytes) { return memset(take(count * bytes), 0, count * bytes); }

void *realloc(void *old, size_t bytes) {
  void *block = take(bytes);
  if (old)
    memcpy(block, old, bytes < ((size_t *)old)[-2] ? bytes : ((size_t *)old)[-2]);
  give(old);
  return block;
}

int posix_memalign(void **result, size_t alignment, size_t bytes) {
  // Such a block is never given back.
  size_t *block = (size_t *)(((size_t)take(bytes + 2 * alignment) + 2 * alignment) & -alignment);
  block[-2] = bytes, block[-1] = ALIGNED;
  return *result = block, 0;
}
}
#endif
