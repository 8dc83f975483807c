// A function's arrays of variable length. They lie in its frame as far as that has room, and else
// on the device heap. A GPU's own stack has 1 KiB, and nothing checks its end.
#include "runtime.h"

enum { FRAME_BYTES = 1024, HEAP_ALIGNMENT = 16 };

// Comes before each array on the heap.
typedef struct Spilled {
  alignas(HEAP_ALIGNMENT) struct Spilled *earlier;
  size_t level;
} Spilled;

// `pass/src/kernel/variable_arrays.rs` has its size. Past FRAME_BYTES, the level counts the arrays
// on the heap.
typedef struct {
  size_t level;
  Spilled *latest;
} Stack;

static inline char *aligned(char *start, size_t alignment) {
  return start + (-(uintptr_t)start & (alignment - 1));
}

ENTRY void *__berth_stack_take(Stack *stack, char *frame, size_t bytes, size_t alignment,
                               bool is_shared) {
  if (stack->level <= FRAME_BYTES && !is_shared) {
    char *start = aligned(frame + stack->level, alignment);
    if (bytes <= FRAME_BYTES && start - frame + bytes <= FRAME_BYTES)
      return stack->level = start - frame + bytes, start;
  }
  Spilled *array = __berth_allocate(sizeof(Spilled) + alignment + bytes);
  stack->level = (stack->level > FRAME_BYTES ? stack->level : FRAME_BYTES) + 1;
  *array = (Spilled){.earlier = stack->latest, .level = stack->level};
  stack->latest = array;
  return aligned((char *)(array + 1), alignment);
}

ENTRY void __berth_stack_restore(Stack *stack, size_t level) {
  while (stack->latest && stack->latest->level > level) {
    Spilled *array = stack->latest;
    stack->latest = array->earlier;
    free(array);
  }
  stack->level = level;
}
