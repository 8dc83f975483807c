// Loops whose threads ask for one chunk at a time: dynamic, guided, runtime and ordered ones.
// Chunks are dealt to the threads in turn, which is one of the orders that OpenMP allows.
#include "runtime.h"

enum { OMP_SCHED_STATIC = 1 };

// The iteration that may run its ordered region.
SHARED uint64_t __berth_turn;

static inline void start_loop(int32_t schedule, uint64_t lower, uint64_t last, int64_t chunk) {
  Thread *self = __berth_thread();
  schedule &= ~SCHEDULE_MODIFIERS;
  bool is_ordered = schedule >= STATIC_CHUNKED + ORDERED;
  schedule -= is_ordered ? ORDERED : 0;
  if (schedule == RUNTIME) {
    chunk = self->schedule_chunk;
    schedule = (self->schedule & 0xff) == OMP_SCHED_STATIC && chunk == 0 ? STATIC : schedule;
  }
  uint64_t size = schedule == STATIC ? last / self->team_size + 1 : chunk > 0 ? chunk : 1;
  self->loop = (Loop){.lower = lower,
                      .last = last,
                      .chunk = size,
                      .next = self->number * size,
                      .done = self->number > last / size,
                      .ordered = is_ordered && self->team_size > 1};
  if (self->loop.ordered) {
    __berth_team_barrier();
    if (self->number == 0)
      __berth_turn = 0;
    __berth_team_barrier();
  }
}

// Returns the last iteration of the next chunk, whose first becomes the current one.
static inline uint64_t take_chunk(Thread *self) {
  Loop *loop = &self->loop;
  uint64_t left = loop->last - loop->next;
  loop->current = loop->next;
  loop->done = left / loop->chunk < self->team_size;
  loop->next += loop->chunk * self->team_size;
  return loop->current + (left < loop->chunk ? left : loop->chunk - 1);
}

ENTRY void __kmpc_ordered(Ident *at, int32_t id) {
  const Loop *loop = &__berth_thread()->loop;
  if (!loop->ordered)
    return;
  while (*(volatile uint64_t *)&__berth_turn != loop->current)
    ;
  __nvvm_membar_cta();
}

ENTRY void __kmpc_end_ordered(Ident *at, int32_t id) {}

// Ends an iteration of an ordered loop, which need not have had an ordered region.
static inline void pass_turn(void) {
  Loop *loop = &__berth_thread()->loop;
  __kmpc_ordered(nullptr, 0);
  if (loop->ordered)
    *(volatile uint64_t *)&__berth_turn = ++loop->current;
}

#define DEFINE_DISPATCH(suffix, Index, Step)                                                       \
  ENTRY void __kmpc_dispatch_init##suffix(Ident *at, int32_t id, int32_t schedule, Index lower,    \
                                          Index upper, Step step, Step chunk) {                    \
    start_loop(schedule, lower, (uint64_t)upper - (uint64_t)lower, chunk);                         \
    __berth_thread()->loop.done |= upper < lower;                                                  \
  }                                                                                                \
  ENTRY int32_t __kmpc_dispatch_next##suffix(Ident *at, int32_t id, int32_t *is_last,              \
                                             Index *lower, Index *upper, Step *step) {             \
    Thread *self = __berth_thread();                                                               \
    if (self->loop.done)                                                                           \
      return 0;                                                                                    \
    uint64_t end = take_chunk(self);                                                               \
    *is_last = end == self->loop.last;                                                             \
    *lower = (Index)(self->loop.lower + self->loop.current);                                       \
    *upper = (Index)(self->loop.lower + end);                                                      \
    *step = 1;                                                                                     \
    return 1;                                                                                      \
  }                                                                                                \
  ENTRY void __kmpc_dispatch_fini##suffix(Ident *at, int32_t id) { pass_turn(); }

DEFINE_DISPATCH(_4, int32_t, int32_t)
DEFINE_DISPATCH(_4u, uint32_t, int32_t)
DEFINE_DISPATCH(_8, int64_t, int64_t)
DEFINE_DISPATCH(_8u, uint64_t, int64_t)

ENTRY void __kmpc_dispatch_deinit(Ident *at, int32_t id) {}

ENTRY void omp_set_schedule(uint32_t kind, int chunk) {
  __berth_thread()->schedule = kind;
  __berth_thread()->schedule_chunk = chunk > 0 ? (uint32_t)chunk : 0;
}

ENTRY void omp_get_schedule(uint32_t *kind, int *chunk) {
  *kind = __berth_thread()->schedule;
  *chunk = (int)__berth_thread()->schedule_chunk;
}
