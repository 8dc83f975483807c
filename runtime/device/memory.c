// Variables that cannot stay in a thread's frame, because other threads of its team may use them.
#include "runtime.h"

ENTRY void __berth_out_of_heap(size_t bytes) {
  vprintf("berth: error: the device heap has no room for %lu bytes; raise BERTH_DEVICE_HEAP\n",
          &bytes);
  __builtin_trap();
}

ENTRY void *__berth_allocate(size_t bytes) {
  void *memory = malloc(bytes ? bytes : 1);
  if (!memory)
    __berth_out_of_heap(bytes);
  return memory;
}

ENTRY void *__kmpc_alloc_shared(size_t bytes) { return __berth_allocate(bytes); }
ENTRY void __kmpc_free_shared(void *memory, size_t bytes) { free(memory); }

// Only a main thread shares its variables, so any other keeps them in its frame.
ENTRY void *__berth_frame_or_heap(void *frame, size_t bytes) {
  return __berth_is_main() ? __berth_allocate(bytes) : frame;
}

ENTRY void __berth_free_unless_frame(void *memory, size_t bytes) {
  if (__berth_is_main())
    free(memory);
}

// This team's part of the launch's scratch memory.
ENTRY void *__berth_team_scratch(Launch *launch, uint64_t reduction_bytes, uint64_t team_bytes) {
  uint64_t unit = alignof(Launch);
  uint64_t records = (block_count() * reduction_bytes + unit - 1) / unit * unit;
  return launch->records + records + block_number() * team_bytes;
}
