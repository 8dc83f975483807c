// What a thread asks of the simulator: its registers, memory, and the other threads.
#include "simulator.h"
#include <string.h>
#include <time.h>

enum { WARP = 32, TEXEL_BITS = 7 };

#define REGISTER(name, value)                                                                      \
  SIMULATED(uint32_t, "read.ptx.sreg." name) { return value; }
#define DIMENSIONS(name, hook)                                                                     \
  REGISTER(#name ".x", hooks->hook()->name[0])                                                     \
  REGISTER(#name ".y", hooks->hook()->name[1]) REGISTER(#name ".z", hooks->hook()->name[2])

DIMENSIONS(tid, registers)
DIMENSIONS(ntid, registers)
DIMENSIONS(ctaid, own_registers)
DIMENSIONS(nctaid, registers)
REGISTER("laneid", hooks->registers()->lane)
REGISTER("warpsize", WARP)

static uint64_t nanoseconds(void) {
  struct timespec now;
  hooks->own_registers();
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (uint64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

REGISTER("clock", (uint32_t)nanoseconds())
SIMULATED(uint64_t, "read.ptx.sreg.clock64") { return nanoseconds(); }
SIMULATED(uint64_t, "read.ptx.sreg.globaltimer") { return nanoseconds(); }

char *shared_memory(void) __asm__("simulated.shared");
char *shared_memory(void) { return hooks->registers()->shared; }

SIMULATED(void *, "access", void *frame, void *address, size_t bytes, void *variable) {
  return hooks->access(site, frame, address, bytes, variable);
}

// A texture's handle is its address plus the size of a texel.
SIMULATED(uint32_t, "fetch", void *frame, char *texture, int32_t index) {
  size_t bytes = (uintptr_t)texture & TEXEL_BITS;
  char *address = texture - bytes + (ptrdiff_t)bytes * index;
  uint32_t texel = 0;
  memcpy(&texel, hooks->access(site, frame, address, bytes, nullptr), bytes);
  return texel;
}

SIMULATED(bool, "isspacep.global", void *address) { return hooks->space_of(address) == GLOBAL; }
SIMULATED(bool, "isspacep.shared", void *address) { return hooks->space_of(address) == SHARED; }
SIMULATED(bool, "isspacep.local", void *address) { return hooks->space_of(address) == LOCAL; }

SIMULATED(void, "enter", void *frame) { hooks->enter(site, frame); }
SIMULATED(void, "local", void *variable, size_t bytes) { hooks->local(variable, bytes); }

SIMULATED(void, "indirect", void *function) {
  if (!hooks->is_device_code(function))
    hooks->stop(site, "a thread calls through a pointer that leads to no function of the device");
}

// A loop may wait with plain reads and a fence. All threads of a launch run on one of the host's,
// which another launch may run beside.
static void fence(void) {
  __atomic_thread_fence(__ATOMIC_SEQ_CST);
  hooks->poll();
}

SIMULATED(void, "membar.cta") { fence(); }
SIMULATED(void, "membar.gl") { fence(); }
SIMULATED(void, "membar.sys") { fence(); }
// A thread that waits gives way when it reads.
SIMULATED(void, "nanosleep", uint32_t count) {}

SIMULATED(void, "converge", void *frame) { hooks->converge(site, frame); }
SIMULATED(void, "barrier.cta.sync.all", uint32_t number) { hooks->barrier(site, number, 0); }
SIMULATED(void, "barrier.cta.sync.count", uint32_t number, uint32_t threads) {
  hooks->barrier(site, number, threads);
}

static uint32_t ballot(const Site *site, uint32_t lanes, bool vote) {
  return hooks->exchange(site, BALLOT, lanes, vote, 0, 0);
}

SIMULATED(void, "bar.warp.sync", uint32_t lanes) { ballot(site, lanes, false); }
SIMULATED(uint32_t, "vote.ballot.sync", uint32_t lanes, int vote) {
  return ballot(site, lanes, vote);
}
SIMULATED(bool, "vote.any.sync", uint32_t lanes, int vote) { return ballot(site, lanes, vote); }
SIMULATED(bool, "vote.all.sync", uint32_t lanes, int vote) { return !ballot(site, lanes, !vote); }
SIMULATED(bool, "vote.uni.sync", uint32_t lanes, int vote) {
  uint32_t yes = ballot(site, lanes, vote), no = ballot(site, lanes, !vote);
  return !yes || !no;
}

// PTX does not promise that any other thread is active.
SIMULATED(uint32_t, "activemask") { return 1U << hooks->registers()->lane; }

#define SHUFFLE(type, name, how)                                                                   \
  SIMULATED(type, "shfl.sync." name, uint32_t lanes, type value, uint32_t source,                  \
            uint32_t bounds) {                                                                     \
    uint32_t bits = __builtin_bit_cast(uint32_t, value);                                           \
    return __builtin_bit_cast(type, hooks->exchange(site, how, lanes, bits, source, bounds));      \
  }
#define SHUFFLES(name, how) SHUFFLE(int32_t, name ".i32", how) SHUFFLE(float, name ".f", how)

SHUFFLES("idx", FROM_LANE)
SHUFFLES("up", FROM_BELOW)
SHUFFLES("down", FROM_ABOVE)
SHUFFLES("bfly", BUTTERFLY)

SIMULATED(void, "trap") { hooks->stop(site, "a thread stops the kernel"); }

SIMULATED(void, "divide", uint64_t zeros) {
  if (zeros)
    hooks->stop(site, "a thread divides an integer by zero");
}
