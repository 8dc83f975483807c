// Kernels whose team code runs on a main thread, the first of the block's last warp, while the
// other warps wait for parallel regions. Each region takes two block barriers: start and end.
#include "runtime.h"

enum { ARGUMENT_SLOTS = 16 };

typedef struct {
  Region region; // Null tells the workers to leave.
  void **arguments;
  void *slots[ARGUMENT_SLOTS];
  uint32_t team_size;
  Thread parent;
} Work;

SHARED Work __berth_work;

static inline Work *work(void) { return (Work *)&__berth_work; }

ENTRY bool __berth_is_main(void) {
  const Thread *self = __berth_thread();
  return self->has_workers && self->level == 0;
}

ENTRY int32_t __berth_start_workers(Thread *self, Launch *launch) {
  __berth_start(self, launch, true);
  uint32_t main_thread = block_size() - WARP;
  if (thread_in_block() == main_thread)
    return -1;
  while (thread_in_block() < main_thread) {
    __berth_block_barrier();
    if (!work()->region)
      break;
    if (thread_in_block() < work()->team_size) {
      *self = work()->parent;
      __berth_enter_region(work()->team_size);
      work()->region(work()->arguments);
    }
    __berth_block_barrier();
  }
  return (int32_t)thread_in_block();
}

ENTRY void __berth_fork(uint32_t team_size, Region region, void **arguments, size_t count) {
  // The workers cannot read the main thread's frame, where the arguments are.
  void **copy =
      count <= ARGUMENT_SLOTS ? work()->slots : (void **)__berth_allocate(count * sizeof(void *));
  for (size_t i = 0; i < count; i++)
    copy[i] = arguments[i];
  work()->region = region;
  work()->arguments = copy;
  work()->team_size = team_size;
  work()->parent = *__berth_thread();
  __berth_reset_team_barrier();
  __berth_block_barrier();
  __berth_block_barrier();
  if (count > ARGUMENT_SLOTS)
    free((void *)copy);
}

ENTRY void __kmpc_target_deinit(void) {
  if (!__berth_thread()->has_workers)
    return;
  work()->region = nullptr;
  __berth_block_barrier();
}
