// Locks and critical sections. Threads of a warp may hold and wait for one lock at the same time.
#include "runtime.h"

void sleep_nanoseconds(uint32_t count) __asm__("llvm.nvvm.nanosleep");

// Unique among the threads that a GPU holds at once, and never 0.
static inline uint32_t me(void) {
  return (block_number() * 1024 + thread_in_block()) % UINT32_MAX + 1;
}

ENTRY int omp_test_lock(Lock *lock) {
  volatile uint32_t *owner = &lock->owner;
  uint32_t nobody = 0;
  if (*owner != nobody)
    return false;
  // Atomics do not apply to a frame, and no other thread can reach a lock that is in one.
  if (__nvvm_isspacep_local(lock))
    *owner = me();
  else if (!__atomic_compare_exchange_n(owner, &nobody, me(), false, __ATOMIC_RELAXED,
                                        __ATOMIC_RELAXED))
    return false;
  __nvvm_membar_gl();
  return true;
}

ENTRY void omp_set_lock(Lock *lock) {
  for (uint32_t pause = 32; !omp_test_lock(lock); pause = lesser(2 * pause, 8192))
    sleep_nanoseconds(pause);
}

ENTRY void omp_unset_lock(Lock *lock) {
  __nvvm_membar_gl();
  *(volatile uint32_t *)&lock->owner = 0;
}

ENTRY int omp_test_nest_lock(Lock *lock) {
  bool is_mine = *(volatile uint32_t *)&lock->owner == me();
  return is_mine || omp_test_lock(lock) ? (int)++lock->depth : 0;
}

ENTRY void omp_set_nest_lock(Lock *lock) {
  if (*(volatile uint32_t *)&lock->owner != me())
    omp_set_lock(lock);
  lock->depth++;
}

ENTRY void omp_unset_nest_lock(Lock *lock) {
  if (--lock->depth == 0)
    omp_unset_lock(lock);
}

ENTRY void omp_init_lock(Lock *lock) { *lock = (Lock){}; }
ENTRY void omp_init_nest_lock(Lock *lock) { omp_init_lock(lock); }
ENTRY void omp_init_lock_with_hint(Lock *lock, int hint) { omp_init_lock(lock); }
ENTRY void omp_init_nest_lock_with_hint(Lock *lock, int hint) { omp_init_lock(lock); }
ENTRY void omp_destroy_lock(Lock *lock) {}
ENTRY void omp_destroy_nest_lock(Lock *lock) {}

ENTRY void __kmpc_critical(Ident *at, int32_t id, Lock *name) { omp_set_lock(name); }
ENTRY void __kmpc_critical_with_hint(Ident *at, int32_t id, Lock *name, uint32_t hint) {
  omp_set_lock(name);
}
ENTRY void __kmpc_end_critical(Ident *at, int32_t id, Lock *name) { omp_unset_lock(name); }

// Clang lets a team's threads into a critical section one by one, and calls these between turns.
ENTRY uint64_t __kmpc_warp_active_thread_mask(void) { return 1U << thread_in_block() % WARP; }
ENTRY void __kmpc_syncwarp(uint64_t lanes) {}
