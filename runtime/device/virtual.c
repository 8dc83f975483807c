// Finds the device's virtual table for an object that the host made.
#include "runtime.h"

// runtime/core/src/virtual_tables.rs says what the list holds.
typedef struct {
  uintptr_t host, bytes;
  const char *device;
} Span;

const void *__berth_virtual_table(const Span *spans, const void *table, const char *line) {
  for (; spans->bytes > 0; spans++) {
    const uintptr_t offset = (uintptr_t)table - spans->host;
    if (offset >= spans->bytes)
      continue;
    if (spans->device)
      return spans->device + offset;
    vprintf("berth: error: %s: the host made this object, and the device has no virtual table for "
            "its class; construct it on the device, or with Clang 22 map it as its own class\n",
            (void *)&line);
    __builtin_trap();
  }
  return table;
}
