// The state of the device runtime, and the calls between its parts.
//
// What OpenMP says about the current task is in a Thread, which is private to each GPU thread.
// Where the plugin can inline every user of it, the Thread dissolves into registers and constants.
#pragma once

#include <stddef.h>
#include <stdint.h>

#define ENTRY __attribute__((always_inline))
#define SHARED __attribute__((address_space(3), loader_uninitialized, weak))

enum {
  WARP = 32,
  // What the plugin and the host reserve for a Thread.
  THREAD_BYTES = 128,
};

// Clang's kinds of loop schedule.
enum {
  STATIC_CHUNKED = 33,
  STATIC = 34,
  RUNTIME = 37,
  STATIC_BALANCED_CHUNKED = 45,
  ORDERED = 32, // Added to the kinds above.
  DISTRIBUTE_CHUNKED = 91,
  SCHEDULE_MODIFIERS = 3 << 29,
};

// Clang's source location, which the runtime never reads.
typedef struct Ident Ident;

// The head of a launch's scratch memory. The host zeroes it once; kernels leave it zeroed.
typedef struct {
  uint32_t teams_done;
  // One record for each team's part of a reduction, then each team's large variables.
  alignas(256) char records[];
} Launch;

// A thread's place in a loop whose chunks it asks for one by one. Iterations count from 0.
typedef struct {
  uint64_t lower, last, chunk, next, current;
  bool done, ordered;
} Loop;

typedef struct {
  Launch *launch;
  bool has_workers; // A main thread hands parallel regions to workers.
  bool in_task, in_final;
  uint32_t level;
  uint32_t number, team_size; // In the innermost parallel region.
  // Nested regions run on one thread, so at most one region is active. Its level is 0 if none is.
  uint32_t active_level, active_size;
  uint32_t threads_wanted, max_active_levels, schedule, schedule_chunk;
  uintptr_t allocator; // The default one, or 0.
  Loop loop;
} Thread;

// The first bytes of an omp_lock_t, an omp_nest_lock_t or a critical section's name.
typedef struct {
  uint32_t owner; // 0 when it is free.
  uint32_t depth;
} Lock;

// Calls an outlined parallel region with the values in an array.
typedef void (*Region)(void **arguments);

// What a main thread hands to its workers.
typedef struct {
  Region region; // Null tells the workers to leave.
  void **arguments;
  void *slots[16];
  uint32_t team_size;
  Thread parent;
} Work;

__attribute__((pure)) Thread *__berth_thread(void);
void __berth_start(Thread *self, Launch *launch, bool has_workers);
uint32_t __berth_thread_limit(void);
void __berth_enter_region(uint32_t team_size);
void __berth_block_barrier(void);
void __berth_team_barrier(void);
void __berth_reset_team_barrier(void);
bool __berth_is_main(void);
void __berth_fork(uint32_t team_size, Region region, void **arguments, size_t count);
[[noreturn]] void __berth_out_of_heap(size_t bytes);
void *__berth_allocate(size_t bytes);
void *__berth_team_scratch(Launch *launch, uint64_t reduction_bytes, uint64_t team_bytes);
void __berth_publish_array(void *first, uint32_t stride);
void __berth_parallel(int32_t condition, int32_t num_threads, Region region, void **arguments,
                      size_t count);
int32_t __berth_start_workers(Thread *self, Launch *launch);
Work *__berth_work(void);
bool __berth_join_work(Thread *self);
void omp_set_lock(Lock *lock);
void omp_unset_lock(Lock *lock);

// The CUDA driver provides these.
void *malloc(size_t bytes);
void free(void *memory);
int vprintf(const char *format, void *arguments);
void __assertfail(const char *message, const char *file, unsigned line, const char *function,
                  size_t character_bytes);

static inline uint32_t thread_in_block(void) { return __nvvm_read_ptx_sreg_tid_x(); }
static inline uint32_t block_size(void) { return __nvvm_read_ptx_sreg_ntid_x(); }
static inline uint32_t block_number(void) { return __nvvm_read_ptx_sreg_ctaid_x(); }
static inline uint32_t block_count(void) { return __nvvm_read_ptx_sreg_nctaid_x(); }
static inline uint32_t lesser(uint32_t a, uint32_t b) { return a < b ? a : b; }
