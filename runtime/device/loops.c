// Loops with a static schedule. Clang has normalised them: they count up by one and are not empty.
#include "runtime.h"

static inline bool is_chunked(int32_t schedule) {
  schedule &= ~SCHEDULE_MODIFIERS;
  return schedule == STATIC_CHUNKED || schedule == STATIC_BALANCED_CHUNKED ||
         schedule == DISTRIBUTE_CHUNKED;
}

// Narrows [*lower, *upper] to the first chunk of one of `members`, and gives the step to its next.
//
// A slice of a kernel is some of the blocks of a launch with a thread for each iteration. In place
// of scratch memory it gets twice the number of its first block, plus one.
#define DEFINE_STATIC_LOOPS(suffix, Index, Count)                                                  \
  static inline void share##suffix(Count member, Count members, bool chunked, int32_t *is_last,    \
                                   Index *lower, Index *upper, Count *stride, Count chunk) {       \
    Count first = *lower, last = (Count) * upper - first;                                          \
    if (chunked) {                                                                                 \
      Count start = member, round = members;                                                       \
      /* Capped, so that a large chunk times many members does not wrap around. */                 \
      if (chunk != 1 && (__builtin_mul_overflow(member, chunk, &start) || start > last))           \
        start = last + 1;                                                                          \
      if (chunk != 1 && (__builtin_mul_overflow(members, chunk, &round) || round > last))          \
        round = last + 1 - start;                                                                  \
      *is_last = last / chunk % members == member;                                                 \
      *lower = first + start;                                                                      \
      *upper = first + start + chunk - 1;                                                          \
      *stride = round;                                                                             \
      return;                                                                                      \
    }                                                                                              \
    Count each = (last + 1) / members, spare = (last + 1) % members;                               \
    Count start = member * each + (member < spare ? member : spare);                               \
    Count length = each + (member < spare);                                                        \
    *is_last = length > 0 && start + length == last + 1;                                           \
    *lower = first + start;                                                                        \
    *upper = first + start + length - 1;                                                           \
    *stride = last + 1;                                                                            \
  }                                                                                                \
  ENTRY void __kmpc_for_static_init##suffix(Ident *at, int32_t id, int32_t schedule,               \
                                            int32_t *is_last, Index *lower, Index *upper,          \
                                            Count *stride, Count step, Count chunk) {              \
    const Thread *self = __berth_thread();                                                         \
    share##suffix(self->number, self->team_size, is_chunked(schedule), is_last, lower, upper,      \
                  stride, chunk);                                                                  \
  }                                                                                                \
  ENTRY void __kmpc_distribute_static_init##suffix(Ident *at, int32_t id, int32_t schedule,        \
                                                   int32_t *is_last, Index *lower, Index *upper,   \
                                                   Count *stride, Count step, Count chunk) {       \
    const uintptr_t slice = (uintptr_t)__berth_thread()->launch;                                   \
    if (slice % 2)                                                                                 \
      share##suffix(slice / 2 + block_number(), ((Count) * upper - *lower) / block_size() + 1,     \
                    true, is_last, lower, upper, stride, block_size());                            \
    else                                                                                           \
      share##suffix(block_number(), block_count(), is_chunked(schedule), is_last, lower, upper,    \
                    stride, chunk);                                                                \
  }

DEFINE_STATIC_LOOPS(_4, int32_t, uint32_t)
DEFINE_STATIC_LOOPS(_4u, uint32_t, uint32_t)
DEFINE_STATIC_LOOPS(_8, int64_t, uint64_t)
DEFINE_STATIC_LOOPS(_8u, uint64_t, uint64_t)

// For a loop that teams share, and then their threads, all within one parallel region.
ENTRY void __kmpc_for_static_init_grid_8(Ident *at, int32_t id, int32_t schedule, int32_t *is_last,
                                         int64_t *lower, int64_t *upper, uint64_t *stride,
                                         uint64_t step, uint64_t chunk) {
  const int64_t last = *upper;
  int32_t is_last_team;
  __kmpc_distribute_static_init_8(at, id, schedule, &is_last_team, lower, upper, stride, 1, 1);
  *upper = *upper < last ? *upper : last;
  if (*lower <= *upper)
    __kmpc_for_static_init_8(at, id, schedule, is_last, lower, upper, stride, 1, 1);
  *is_last = is_last_team && *lower <= last && *upper == last;
}

ENTRY void __kmpc_for_static_fini(Ident *at, int32_t id) {}
ENTRY void __kmpc_distribute_static_fini(Ident *at, int32_t id) {}
