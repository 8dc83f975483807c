/* Managed memory, which the host and the GPU reach at the same addresses, so that a structure of
 * pointers works in a target region with no deep copy. With no GPU it is ordinary memory. */
#ifndef BERTH_MANAGED_H
#define BERTH_MANAGED_H

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Returns null if there is no room. The alignment is a power of two. */
void *berth_managed_alloc(size_t bytes, size_t alignment);

void berth_managed_free(void *memory);

#ifdef __cplusplus
}

#include <new>

namespace berth {

inline void *managed_new(size_t bytes, size_t alignment) {
  void *memory = berth_managed_alloc(bytes, alignment);
#ifdef __cpp_exceptions
  if (!memory)
    throw std::bad_alloc();
#else
  if (!memory)
    __builtin_trap();
#endif
  return memory;
}

/* For containers: std::vector<float, berth::managed_allocator<float>>. */
template <class T> struct managed_allocator {
  using value_type = T;

  managed_allocator() = default;
  template <class U> managed_allocator(const managed_allocator<U> &) noexcept {}

  T *allocate(size_t count) {
    const size_t too_many = ~size_t(0);
    return static_cast<T *>(
        managed_new(count > too_many / sizeof(T) ? too_many : count * sizeof(T), alignof(T)));
  }
  void deallocate(T *memory, size_t) noexcept { berth_managed_free(memory); }

  template <class U> bool operator==(const managed_allocator<U> &) const noexcept { return true; }
  template <class U> bool operator!=(const managed_allocator<U> &) const noexcept { return false; }
};

/* A base class: `new` puts the objects of a class that derives from it in managed memory. */
struct managed {
  static void *operator new(size_t bytes) { return managed_new(bytes, alignof(max_align_t)); }
  static void *operator new[](size_t bytes) { return operator new(bytes); }
  static void *operator new(size_t, void *place) noexcept { return place; }
  static void operator delete(void *memory) noexcept { berth_managed_free(memory); }
  static void operator delete[](void *memory) noexcept { berth_managed_free(memory); }
  static void operator delete(void *, void *) noexcept {}
#ifdef __cpp_aligned_new
  static void *operator new(size_t bytes, std::align_val_t alignment) {
    return managed_new(bytes, static_cast<size_t>(alignment));
  }
  static void *operator new[](size_t bytes, std::align_val_t alignment) {
    return operator new(bytes, alignment);
  }
#endif
};

} // namespace berth
#endif

#endif
