// The one copy of a variable that a kernel gets by value, and that its teams and threads share.
#include "runtime.h"

enum { EMPTY, FILLING, FULL };

// `frontend/openmp/sharing.cpp` gives each launch a zeroed cell for each such variable.
typedef struct {
  uint64_t value;
  uint32_t state;
} Cell;

// Every caller has the same value. The first stores it, and the others wait for that. The last
// argument is for `shared_cells.rs`.
ENTRY void *__berth_share(Cell *cell, const void *value, size_t bytes, size_t is_among_threads) {
  volatile uint32_t *state = &cell->state;
  uint32_t empty = EMPTY;
  if (*state == EMPTY && __atomic_compare_exchange_n(state, &empty, FILLING, false,
                                                     __ATOMIC_RELAXED, __ATOMIC_RELAXED)) {
    __builtin_memcpy(&cell->value, value, bytes);
    __nvvm_membar_gl();
    *state = FULL;
  }
  while (*state != FULL)
    ;
  __nvvm_membar_gl();
  return &cell->value;
}
