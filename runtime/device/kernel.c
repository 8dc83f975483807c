// The start of a kernel, and what its threads know of the launch.
#include "runtime.h"

ENTRY void __berth_start(Thread *self, Launch *launch, bool has_workers) {
  *self = (Thread){.launch = launch,
                   .has_workers = has_workers,
                   .team_size = 1,
                   .active_size = 1,
                   .max_active_levels = 1,
                   .schedule = 1};
}

// Returns -1 to the threads that run the kernel's code, as __kmpc_target_init does.
ENTRY int32_t __berth_start_spmd(Thread *self, Launch *launch) {
  __berth_start(self, launch, false);
  return -1;
}

ENTRY uint32_t __berth_thread_limit(void) {
  return block_size() - (__berth_thread()->has_workers ? WARP : 0);
}

// The thread that does for its team what must be done once, when all run the team's code.
ENTRY bool __berth_is_leader(void) { return thread_in_block() == 0; }

ENTRY int32_t __kmpc_global_thread_num(Ident *at) { return 0; }
ENTRY uint32_t __kmpc_get_hardware_thread_id_in_block(void) { return thread_in_block(); }
ENTRY uint32_t __kmpc_get_hardware_num_threads_in_block(void) { return block_size(); }
ENTRY uint32_t __kmpc_get_hardware_num_blocks(void) { return block_count(); }
ENTRY uint32_t __kmpc_get_warp_size(void) { return WARP; }
