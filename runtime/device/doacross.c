// Loops with `ordered(n)`, whose iterations wait for those that they name. The team has a bit for
// each iteration, on the device heap.
#include "runtime.h"

// Clang has types of its own for these.
typedef int64_t __attribute__((may_alias)) Index;

// Clang counts each loop's iterations from 0, in steps of 1.
typedef Index Dimension[3];
enum { COUNT = 1 };

typedef struct {
  int64_t depth;
  // The count of each loop, and then the bits.
  uint64_t words[];
} Progress;

Progress *SHARED __berth_progress;

static inline bool is_alone(void) { return __berth_thread()->team_size == 1; }

ENTRY void __kmpc_doacross_init(Ident *at, int32_t id, int32_t depth, const Dimension *loops) {
  if (is_alone())
    return;
  if (__berth_thread()->number == 0) {
    uint64_t iterations = 1;
    for (int32_t loop = 0; loop < depth; loop++)
      iterations *= loops[loop][COUNT] > 0 ? loops[loop][COUNT] : 0;
    const size_t words = depth + (iterations + 63) / 64;
    Progress *progress = __berth_allocate(sizeof(Progress) + words * sizeof(uint64_t));
    progress->depth = depth;
    for (size_t word = 0; word < words; word++)
      progress->words[word] = word < (size_t)depth ? loops[word][COUNT] : 0;
    __berth_progress = progress;
  }
  __berth_team_barrier();
}

// Null for an iteration that the loops do not have.
static inline uint64_t *word_of(const Index *iteration, uint64_t *bit) {
  Progress *progress = __berth_progress;
  uint64_t number = 0;
  for (int64_t loop = 0; loop < progress->depth; loop++) {
    if ((uint64_t)iteration[loop] >= progress->words[loop])
      return nullptr;
    number = number * progress->words[loop] + iteration[loop];
  }
  *bit = 1ULL << number % 64;
  return &progress->words[progress->depth + number / 64];
}

ENTRY void __kmpc_doacross_wait(Ident *at, int32_t id, const Index *iteration) {
  uint64_t bit;
  const volatile uint64_t *word = is_alone() ? nullptr : word_of(iteration, &bit);
  while (word && !(*word & bit))
    ;
  __nvvm_membar_gl();
}

ENTRY void __kmpc_doacross_post(Ident *at, int32_t id, const Index *iteration) {
  uint64_t bit, *word = is_alone() ? nullptr : word_of(iteration, &bit);
  __nvvm_membar_gl();
  if (word)
    __atomic_fetch_or(word, bit, __ATOMIC_RELAXED);
}

ENTRY void __kmpc_doacross_fini(Ident *at, int32_t id) {
  if (is_alone())
    return;
  __berth_team_barrier();
  if (__berth_thread()->number == 0)
    free(__berth_progress);
}
