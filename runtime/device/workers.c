// Kernels whose team code runs on a main thread, the first of the block's last warp, while the
// other warps wait for parallel regions. Each region takes two block barriers: start and end.
#include "runtime.h"

SHARED Work __berth_shared_work;

static inline Work *work(void) { return (Work *)&__berth_shared_work; }

ENTRY Work *__berth_work(void) { return work(); }

// Tells whether this worker is in the region's team, and makes it a member if it is.
ENTRY bool __berth_join_work(Thread *self) {
  if (thread_in_block() >= work()->team_size)
    return false;
  *self = work()->parent;
  __berth_enter_region(work()->team_size);
  return true;
}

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
    if (__berth_join_work(self))
      work()->region(work()->arguments);
    __berth_block_barrier();
  }
  return (int32_t)thread_in_block();
}

ENTRY void __berth_fork(uint32_t team_size, Region region, void **arguments, size_t count) {
  // The workers cannot read the main thread's frame, where the arguments are.
  bool fits = count * sizeof(void *) <= sizeof work()->slots;
  void **copy = fits ? work()->slots : (void **)__berth_allocate(count * sizeof(void *));
  for (size_t i = 0; i < count; i++)
    copy[i] = arguments[i];
  work()->region = region;
  work()->arguments = copy;
  work()->team_size = team_size;
  work()->parent = *__berth_thread();
  __berth_reset_team_barrier();
  __berth_block_barrier();
  __berth_block_barrier();
  if (!fits)
    free((void *)copy);
}

ENTRY void __kmpc_target_deinit(void) {
  if (!__berth_thread()->has_workers)
    return;
  work()->region = nullptr;
  __berth_block_barrier();
}
