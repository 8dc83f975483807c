/* Code that is built without Berth, and gives a block other pages. */
#include <stdlib.h>
#include <sys/mman.h>

#ifdef FREES
void renew(void **block, size_t bytes) {
  free(*block);
  *block = aligned_alloc(4096, bytes);
}
#else
void renew(void **block, size_t bytes) { madvise(*block, bytes, MADV_DONTNEED); }
#endif
