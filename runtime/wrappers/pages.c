// Stands in front of the calls that can change which pages lie behind an address, in one executable
// or shared library, through the linker's --wrap. runtime/api/src/pages.rs ends the pins there,
// and learns the extent of what the program maps.
//
// The runtime does not export their names itself: Open MPI would patch those, and not the C
// library's.

#include <sys/syscall.h>

[[gnu::weak, gnu::visibility("default")]] void __berth_remapping(long call, const long *arguments);
[[gnu::weak, gnu::visibility("default")]] void __berth_mapped(long start, const long *arguments);

// None takes more than seven words. A program's own wrapper comes first.
#define WRAPPER(name, call, ...)                                                                   \
  long __real_##name(long, long, long, long, long, long, long);                                    \
  [[gnu::weak]] long __wrap_##name(long a, long b, long c, long d, long e, long f, long g) {       \
    const long arguments[] = {__VA_ARGS__};                                                        \
    if (__berth_remapping)                                                                         \
      __berth_remapping(call, arguments);                                                          \
    const long result = __real_##name(a, b, c, d, e, f, g);                                        \
    if ((call) == SYS_mmap && __berth_mapped)                                                      \
      __berth_mapped(result, arguments);                                                           \
    return result;                                                                                 \
  }

WRAPPER(madvise, SYS_madvise, a, b, c, d, e, f)
WRAPPER(mmap, SYS_mmap, a, b, c, d, e, f)
WRAPPER(mmap64, SYS_mmap, a, b, c, d, e, f)
WRAPPER(mremap, SYS_mremap, a, b, c, d, e, f)
WRAPPER(munmap, SYS_munmap, a, b, c, d, e, f)
WRAPPER(shmat, SYS_shmat, a, b, c, d, e, f)
WRAPPER(syscall, a, b, c, d, e, f, g)
