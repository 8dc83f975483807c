// The state of the device runtime, and the calls between its parts.
//
// What OpenMP says about the current task is in a Thread, which is private to each GPU thread.
// Where the plugin can inline every user of it, the Thread dissolves into registers and constants.
#pragma once

#include <stddef.h>
#include <stdint.h>

#define ENTRY __attribute__((always_inline))
#define SHARED __attribute__((address_space(3), loader_uninitialized, weak))

enum { WARP = 32 };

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
  bool in_final;
  uint32_t level;
  uint32_t number, team_size; // In the innermost parallel region.
  // Nested regions run on one thread, so at most one region is active. Its level is 0 if none is.
  uint32_t active_level, active_size;
  uint32_t threads_wanted, max_active_levels, schedule, schedule_chunk;
  Loop loop;
} Thread;

// Calls an outlined parallel region with the values in an array.
typedef void (*Region)(void **arguments);

__attribute__((pure)) Thread *__berth_thread(void);
void __berth_start(Thread *self, Launch *launch, bool has_workers);
uint32_t __berth_thread_limit(void);
void __berth_enter_region(uint32_t team_size);
void __berth_block_barrier(void);
void __berth_team_barrier(void);
void __berth_reset_team_barrier(void);
bool __berth_is_main(void);
void __berth_fork(uint32_t team_size, Region region, void **arguments, size_t count);
void *__berth_allocate(size_t bytes);

// The CUDA driver provides these.
void *malloc(size_t bytes);
void free(void *memory);
int vprintf(const char *format, void *arguments);

static inline uint32_t thread_in_block(void) { return __nvvm_read_ptx_sreg_tid_x(); }
static inline uint32_t block_size(void) { return __nvvm_read_ptx_sreg_ntid_x(); }
static inline uint32_t block_number(void) { return __nvvm_read_ptx_sreg_ctaid_x(); }
static inline uint32_t block_count(void) { return __nvvm_read_ptx_sreg_nctaid_x(); }
static inline uint32_t lesser(uint32_t a, uint32_t b) { return a < b ? a : b; }
