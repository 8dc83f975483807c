// Parallel regions.
#include "runtime.h"

// Makes the calling thread a member of a new innermost team.
ENTRY void __berth_enter_region(uint32_t team_size) {
  Thread *self = __berth_thread();
  self->level++;
  self->team_size = team_size;
  self->number = 0;
  self->in_task = self->in_final = false;
  if (team_size > 1) {
    self->number = thread_in_block();
    self->active_level = self->level;
    self->active_size = team_size;
  }
}

static inline uint32_t team_size_for(const Thread *self, int32_t condition, int32_t num_threads) {
  uint32_t wanted = num_threads > 0 ? (uint32_t)num_threads : self->threads_wanted;
  if (!condition || self->level > 0 || self->max_active_levels == 0)
    return 1;
  return wanted ? lesser(wanted, __berth_thread_limit()) : __berth_thread_limit();
}

// Replaces Clang's own call. Where every thread runs the team's code, all of them call this, and
// the plugin adds the barriers that are needed around it.
ENTRY void __berth_parallel(int32_t condition, int32_t num_threads, Region region, void **arguments,
                            size_t count) {
  Thread *self = __berth_thread();
  uint32_t team_size = team_size_for(self, condition, num_threads);
  bool whole_block = self->level == 0 && !self->has_workers;
  if (self->has_workers && team_size > 1) {
    __berth_fork(team_size, region, arguments, count);
    return;
  }
  if (whole_block && team_size != block_size() && team_size % WARP != 0) {
    __berth_block_barrier();
    if (thread_in_block() == 0)
      __berth_reset_team_barrier();
    __berth_block_barrier();
  }
  if (whole_block && team_size != block_size() && thread_in_block() >= team_size)
    return;
  Thread outer = *self;
  __berth_enter_region(team_size);
  if (whole_block)
    self->number = thread_in_block();
  region(arguments);
  *self = outer;
}

// The host has already launched the kernel with these.
ENTRY void __kmpc_push_num_teams(Ident *at, int32_t id, int32_t teams, int32_t thread_limit) {}
ENTRY void __kmpc_push_proc_bind(Ident *at, int32_t id, int32_t policy) {}

ENTRY void __kmpc_push_num_teams_51(Ident *at, int32_t id, int32_t least, int32_t most,
                                    int32_t thread_limit) {}
ENTRY void __kmpc_set_thread_limit(Ident *at, int32_t id, int32_t limit) {}
