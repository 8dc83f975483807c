// Finds the Thread of code that the plugin could not inline into its kernel.
#include "runtime.h"

// The plugin reserves this much of a kernel's frame.
static_assert(sizeof(Thread) <= 128 && alignof(Thread) <= 8);

// A kernel's frame has one address in all its threads, and each reaches its own copy through it.
Thread *SHARED __berth_current;

ENTRY void __berth_publish(Thread *self) { __berth_current = self; }

ENTRY Thread *__berth_thread(void) { return __berth_current; }
