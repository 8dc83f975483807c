// The omp_* routines that ask about, or set, the state of the current task.
#include "runtime.h"

// The host writes this when it loads the image.
__attribute__((weak, visibility("protected"))) struct {
  int32_t number, count, max_teams;
} __berth_device;

ENTRY int omp_is_initial_device(void) { return 0; }
ENTRY int omp_get_device_num(void) { return __berth_device.number; }
ENTRY int omp_get_num_devices(void) { return __berth_device.count; }
ENTRY int omp_get_initial_device(void) { return __berth_device.count; }

ENTRY int omp_get_team_num(void) { return (int)block_number(); }
ENTRY int omp_get_num_teams(void) { return (int)block_count(); }
ENTRY int omp_get_thread_num(void) { return (int)__berth_thread()->number; }
ENTRY int omp_get_num_threads(void) { return (int)__berth_thread()->team_size; }
ENTRY int omp_get_thread_limit(void) { return (int)__berth_thread_limit(); }
ENTRY int omp_get_num_procs(void) { return (int)__berth_thread_limit(); }
ENTRY int omp_get_level(void) { return (int)__berth_thread()->level; }
ENTRY int omp_in_parallel(void) { return __berth_thread()->active_level != 0; }
ENTRY int omp_get_active_level(void) { return omp_in_parallel(); }

ENTRY void omp_set_num_threads(int count) { __berth_thread()->threads_wanted = (uint32_t)count; }

ENTRY int omp_get_max_threads(void) {
  uint32_t wanted = __berth_thread()->threads_wanted;
  return (int)(wanted ? wanted : __berth_thread_limit());
}

ENTRY int omp_get_ancestor_thread_num(int level) {
  if (level < 0 || level > omp_get_level())
    return -1;
  return level > 0 && level == (int)__berth_thread()->active_level ? (int)thread_in_block() : 0;
}

ENTRY int omp_get_team_size(int level) {
  const Thread *self = __berth_thread();
  if (level < 0 || level > omp_get_level())
    return -1;
  return level > 0 && level == (int)self->active_level ? (int)self->active_size : 1;
}

ENTRY int omp_get_max_teams(void) { return __berth_device.max_teams; }
ENTRY int omp_get_teams_thread_limit(void) { return omp_get_thread_limit(); }
ENTRY int omp_get_default_device(void) { return omp_get_device_num(); }

// A kernel starts no teams and uses no other device, so these have nothing to change.
ENTRY void omp_set_num_teams(int count) {}
ENTRY void omp_set_teams_thread_limit(int count) {}
ENTRY void omp_set_default_device(int number) {}

ENTRY int omp_get_supported_active_levels(void) { return 1; }
ENTRY int omp_get_max_active_levels(void) { return (int)__berth_thread()->max_active_levels; }
ENTRY void omp_set_max_active_levels(int levels) {
  __berth_thread()->max_active_levels = levels > 0;
}

// Neither nesting nor dynamic team sizes, cancellation or thread affinity is supported.
ENTRY void omp_set_nested(int enabled) {}
ENTRY int omp_get_nested(void) { return 0; }
ENTRY void omp_set_dynamic(int enabled) {}
ENTRY int omp_get_dynamic(void) { return 0; }
ENTRY int omp_get_cancellation(void) { return 0; }
ENTRY int omp_get_proc_bind(void) { return 0; }
ENTRY int omp_get_num_places(void) { return 0; }
ENTRY int omp_get_place_num(void) { return -1; }
ENTRY int omp_get_place_num_procs(int place) { return 0; }
ENTRY void omp_get_place_proc_ids(int place, int *ids) {}
ENTRY int omp_get_partition_num_places(void) { return 0; }
ENTRY void omp_get_partition_place_nums(int *places) {}

uint64_t nanoseconds(void) __asm__("llvm.nvvm.read.ptx.sreg.globaltimer");

ENTRY double omp_get_wtick(void) { return 1e-9; }
ENTRY double omp_get_wtime(void) { return (double)nanoseconds() * omp_get_wtick(); }
