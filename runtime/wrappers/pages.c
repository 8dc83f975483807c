// Stands in front of the calls that can change which pages lie behind an address, in one executable
// or shared library, through the linker's --wrap. runtime/api/src/pages.rs ends the pins there.
//
// The runtime does not export their names itself: Open MPI would patch those, and not the C
// library's.

#include <sys/syscall.h>

[[gnu::weak, gnu::visibility("default")]] void __berth_remapping(long call, const long *arguments);

// None takes more than seven words. A program's own wrapper comes first.
#define WRAPPER(name, call, ...)                                                                   \
  long __real_##name(long, long, long, long, long, long, long);                                    \
  [[gnu::weak]] long __wrap_##name(long a, long b, long c, long d, long e, long f, long g) {       \
    if (__berth_remapping)                                                                         \
      __berth_remapping(call, (long[]){__VA_ARGS__});                                              \
    return __real_##name(a, b, c, d, e, f, g);                                                     \
  }

WRAPPER(madvise, SYS_madvise, a, b, c, d, e)
WRAPPER(mmap, SYS_mmap, a, b, c, d, e)
WRAPPER(mmap64, SYS_mmap, a, b, c, d, e)
WRAPPER(mremap, SYS_mremap, a, b, c, d, e)
WRAPPER(shmat, SYS_shmat, a, b, c, d, e)
WRAPPER(syscall, a, b, c, d, e, f)
