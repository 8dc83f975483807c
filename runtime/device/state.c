// Finds the Thread of code that the plugin could not inline into its kernel.
#include "runtime.h"

static_assert(sizeof(Thread) <= THREAD_BYTES && alignof(Thread) <= 8);

// With a stride of 0 the Thread is in the kernel's frame, which has one address in all threads.
// Each of them reaches its own copy through it.
char *SHARED __berth_states;
SHARED uint32_t __berth_state_stride;

ENTRY void __berth_publish_array(void *first, uint32_t stride) {
  __berth_states = first;
  __berth_state_stride = stride;
}

ENTRY void __berth_publish(Thread *self) { __berth_publish_array(self, 0); }

ENTRY Thread *__berth_thread(void) {
  return (Thread *)(__berth_states + (size_t)__berth_state_stride * thread_in_block());
}
