// Barriers, and the constructs that one thread runs at a time.
#include "runtime.h"

SHARED uint32_t __berth_arrivals;

ENTRY void __berth_block_barrier(void) { __nvvm_barrier_sync(0); }

ENTRY void __berth_reset_team_barrier(void) { __berth_arrivals = 0; }

// The hardware's barriers count whole warps, so a team that ends inside a warp counts in memory.
static inline void count_arrivals(uint32_t team_size) {
  __nvvm_membar_cta();
  uint32_t arrival = __atomic_fetch_add(&__berth_arrivals, 1, __ATOMIC_RELAXED);
  uint32_t goal = arrival - arrival % team_size + team_size;
  while ((int32_t)(*(volatile uint32_t *)&__berth_arrivals - goal) < 0)
    ;
  __nvvm_membar_cta();
}

ENTRY void __berth_team_barrier(void) {
  uint32_t team_size = __berth_thread()->team_size;
  if (team_size == block_size())
    __berth_block_barrier();
  else if (team_size % WARP == 0)
    __nvvm_barrier_sync_cnt(1, team_size);
  else if (team_size > 1)
    count_arrivals(team_size);
}

ENTRY void __kmpc_barrier(Ident *at, int32_t id) { __berth_team_barrier(); }

// Cancellation is never enabled.
ENTRY int32_t __kmpc_cancel(Ident *at, int32_t id, int32_t kind) { return 0; }
ENTRY int32_t __kmpc_cancellationpoint(Ident *at, int32_t id, int32_t kind) { return 0; }
ENTRY int32_t __kmpc_cancel_barrier(Ident *at, int32_t id) {
  __berth_team_barrier();
  return 0;
}

ENTRY void __kmpc_flush(Ident *at) { __nvvm_membar_gl(); }

ENTRY int32_t __kmpc_masked(Ident *at, int32_t id, int32_t filter) {
  return __berth_thread()->number == (uint32_t)filter;
}
ENTRY int32_t __kmpc_master(Ident *at, int32_t id) { return __kmpc_masked(at, id, 0); }
ENTRY int32_t __kmpc_single(Ident *at, int32_t id) { return __kmpc_masked(at, id, 0); }
ENTRY void __kmpc_end_masked(Ident *at, int32_t id) {}
ENTRY void __kmpc_end_master(Ident *at, int32_t id) {}
ENTRY void __kmpc_end_single(Ident *at, int32_t id) {}

char *SHARED __berth_broadcast;

// `frontend/openmp/clauses.cpp` calls this for each variable of a `copyprivate` clause. No thread
// can read another's frame, so the bytes pass through the heap.
ENTRY void __kmpc_copyprivate_bytes(void *variable, size_t bytes) {
  const Thread *self = __berth_thread();
  if (self->team_size == 1)
    return;
  if (self->number == 0)
    __berth_broadcast = __builtin_memcpy(__berth_allocate(bytes), variable, bytes);
  __berth_team_barrier();
  if (self->number != 0)
    __builtin_memcpy(variable, __berth_broadcast, bytes);
  __berth_team_barrier();
  if (self->number == 0)
    free(__berth_broadcast);
}
