// Reductions. Clang passes a list of pointers to the thread's values and functions that act on it.
// Values are combined in an order that depends on the launch's shape alone.
#include "runtime.h"

// Fetches the list of the lane `offset` above. Under EVEN_LANES an even `lane` folds it in.
typedef void (*Shuffle)(void *list, int16_t lane, int16_t offset, int16_t algorithm);
// Hands the list of each warp's first lane to the first `warps` threads.
typedef void (*GatherWarps)(void *list, int32_t warps);
// Copies or folds between a list and one record of the buffer.
typedef void (*WithRecord)(void *buffer, int32_t record, void *list);

enum { EVEN_LANES = 2 };

static inline uint32_t lanes_in_my_warp(void) {
  return lesser(__berth_thread()->team_size - thread_in_block() / WARP * WARP, WARP);
}

ENTRY int32_t __kmpc_shuffle_int32(int32_t value, int16_t offset, int16_t width) {
  return __nvvm_shfl_sync_down_i32(~0U >> (WARP - lanes_in_my_warp()), value, offset, WARP - 1);
}

ENTRY int64_t __kmpc_shuffle_int64(int64_t value, int16_t offset, int16_t width) {
  uint64_t low = (uint32_t)__kmpc_shuffle_int32((int32_t)value, offset, width);
  uint64_t high = (uint32_t)__kmpc_shuffle_int32((int32_t)(value >> 32), offset, width);
  return (int64_t)(high << 32 | low);
}

// Folds the lists of a warp's first `count` lanes into lane 0.
ENTRY static void reduce_warp(void *list, Shuffle shuffle, uint32_t count) {
  uint32_t lane = thread_in_block() % WARP;
#pragma nounroll // Unrolled, it takes longer to compile than the rest of a dot product.
  for (uint32_t offset = WARP / 2; offset > 0; offset /= 2) {
    bool folds = lane < offset && lane + offset < count;
    shuffle(list, folds ? 0 : 1, (int16_t)offset, EVEN_LANES);
  }
}

// Folds the lists of the team's first `count` threads into thread 0. The whole team calls it.
ENTRY static void reduce_team(void *list, Shuffle shuffle, GatherWarps gather, uint32_t count) {
  uint32_t first = thread_in_block() / WARP * WARP, warps = (count + WARP - 1) / WARP;
  if (first < count)
    reduce_warp(list, shuffle, lesser(count - first, WARP));
  if (warps == 1)
    return;
  gather(list, (int32_t)warps);
  if (first == 0)
    reduce_warp(list, shuffle, warps);
}

// Returns 1 to the thread whose list holds the result, as all the reductions do.
ENTRY int32_t __kmpc_nvptx_parallel_reduce_nowait_v2(Ident *at, uint64_t bytes, void *list,
                                                     Shuffle shuffle, GatherWarps gather) {
  const Thread *self = __berth_thread();
  if (self->team_size > 1)
    reduce_team(list, shuffle, gather, self->team_size);
  return self->number == 0;
}

ENTRY void *__kmpc_reduction_get_fixed_buffer(void) { return __berth_thread()->launch->records; }

// A team that has stored its record learns whether every other team has stored its own.
ENTRY static bool is_last_team(Launch *launch) {
  __nvvm_membar_gl();
  if (__atomic_fetch_add(&launch->teams_done, 1, __ATOMIC_RELAXED) != block_count() - 1)
    return false;
  __nvvm_membar_gl();
  launch->teams_done = 0;
  return true;
}

ENTRY static bool is_last_to_store(void *buffer, void *list, WithRecord store) {
  store(buffer, (int32_t)block_number(), list);
  return is_last_team(__berth_thread()->launch);
}

// One thread of each team brings the team's value.
ENTRY int32_t __kmpc_nvptx_teams_reduce_nowait_v2(Ident *at, void *buffer, int32_t records,
                                                  uint64_t bytes, void *list, Shuffle shuffle,
                                                  GatherWarps gather, WithRecord store,
                                                  WithRecord fold_into, WithRecord load,
                                                  WithRecord fold_from) {
  if (!__berth_is_main() && thread_in_block() != 0)
    return 0;
  if (!is_last_to_store(buffer, list, store))
    return 0;
  load(buffer, 0, list);
  for (uint32_t team = 1; team < block_count(); team++)
    fold_from(buffer, (int32_t)team, list);
  return 1;
}

SHARED bool __berth_is_last_team;

// Every thread of every team brings a value: a fused parallel and teams reduction.
ENTRY int32_t __berth_reduce_grid(Ident *at, void *buffer, int32_t records, uint64_t bytes,
                                  void *list, Shuffle shuffle, GatherWarps gather, WithRecord store,
                                  WithRecord fold_into, WithRecord load, WithRecord fold_from) {
  Thread *self = __berth_thread();
  uint32_t me = thread_in_block();
  self->team_size = block_size();
  reduce_team(list, shuffle, gather, block_size());
  if (me == 0)
    __berth_is_last_team = is_last_to_store(buffer, list, store);
  __berth_block_barrier();
  bool is_last = __berth_is_last_team;
  if (is_last) {
    if (me < block_count())
      load(buffer, (int32_t)me, list);
    for (uint32_t team = me + block_size(); team < block_count(); team += block_size())
      fold_from(buffer, (int32_t)team, list);
    reduce_team(list, shuffle, gather, lesser(block_count(), block_size()));
  }
  self->team_size = 1;
  return is_last && me == 0;
}

// A record holds variables of any type.
typedef uint32_t __attribute__((may_alias)) Word;

// Folds the second record into the first.
typedef void (*Combine)(void *into, const void *from);

// A lifted loop's reduction: all of its variables in one record, and room for a second.
typedef struct {
  Word *own, *other;
  uint32_t words;
  Combine combine;
} Records;

SHARED uint32_t __berth_warp_words[WARP];

// For a `GatherWarps` that the plugin makes.
ENTRY uint32_t __berth_gather_word(uint32_t word, uint32_t warps) {
  uint32_t me = thread_in_block();
  __berth_team_barrier();
  if (me % WARP == 0)
    __berth_warp_words[me / WARP] = word;
  __berth_team_barrier();
  return me < warps ? __berth_warp_words[me] : word;
}

ENTRY static void copy_words(volatile const Word *from, Word *to, uint32_t words) {
  for (uint32_t word = 0; word < words; word++)
    to[word] = from[word];
}

ENTRY static void fold_warp(Records records, uint32_t count) {
  uint32_t lane = thread_in_block() % WARP;
  for (uint32_t offset = WARP / 2; offset > 0; offset /= 2) {
    for (uint32_t word = 0; word < records.words; word++)
      records.other[word] =
          __nvvm_shfl_sync_down_i32(~0U, (int32_t)records.own[word], (int32_t)offset, WARP - 1);
    if (lane < offset && lane + offset < count)
      records.combine(records.own, records.other);
  }
}

// Folds the records of a block's first `count` threads into thread 0's.
ENTRY static void fold_block(Records records, uint32_t count) {
  uint32_t me = thread_in_block(), first = me / WARP * WARP;
  fold_warp(records, count > first ? count - first : 0);
  for (uint32_t word = 0; word < records.words; word++) {
    if (me == first)
      __berth_warp_words[me / WARP] = records.own[word];
    __berth_block_barrier();
    if (me < WARP)
      records.own[word] = __berth_warp_words[me];
    __berth_block_barrier();
  }
  if (first == 0)
    fold_warp(records, (count + WARP - 1) / WARP);
}

// Every thread of a launch of whole warps brings a record, and one stores what they come to.
ENTRY void __berth_reduce_records(Launch *launch, Word *own, Word *other, uint32_t words,
                                  Combine combine, Word *result) {
  const Records records = {own, other, words, combine};
  uint32_t me = thread_in_block();
  Word *all = (Word *)launch->records;
  fold_block(records, block_size());
  if (me == 0) {
    for (uint32_t word = 0; word < words; word++)
      all[(size_t)block_number() * words + word] = own[word];
    __berth_is_last_team = is_last_team(launch);
  }
  __berth_block_barrier();
  if (!__berth_is_last_team)
    return;
  if (me < block_count())
    copy_words(all + (size_t)me * words, own, words);
  for (uint32_t team = me + block_size(); team < block_count(); team += block_size()) {
    copy_words(all + (size_t)team * words, other, words);
    combine(own, other);
  }
  fold_block(records, lesser(block_count(), block_size()));
  for (uint32_t word = 0; me == 0 && word < words; word++)
    result[word] = own[word];
}
