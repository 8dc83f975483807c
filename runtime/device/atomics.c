// Atomic accesses that no instruction makes, as of a complex number. Each takes a lock that the
// object's address picks. Clang reserves libatomic's names, so these get theirs through labels.
#include "runtime.h"

enum { LOCKS = 256 };

__attribute__((weak)) Lock __berth_atomic_locks[LOCKS];

static inline Lock *lock_for(const volatile void *object) {
  Lock *lock = &__berth_atomic_locks[(uintptr_t)object / 16 % LOCKS];
  omp_set_lock(lock);
  return lock;
}

static inline void copy(volatile char *to, const volatile char *from, size_t bytes) {
  for (size_t i = 0; i < bytes; i++)
    to[i] = from[i];
}

void load(size_t bytes, char *object, char *result, int order) __asm__("__atomic_load");
void store(size_t bytes, char *object, char *value, int order) __asm__("__atomic_store");
void exchange(size_t bytes, char *object, char *value, char *result,
              int order) __asm__("__atomic_exchange");
bool compare_exchange(size_t bytes, volatile char *object, char *expected, char *value, int order,
                      int order_of_failure) __asm__("__atomic_compare_exchange");

void load(size_t bytes, char *object, char *result, int order) {
  Lock *lock = lock_for(object);
  copy(result, object, bytes);
  omp_unset_lock(lock);
}

void store(size_t bytes, char *object, char *value, int order) {
  Lock *lock = lock_for(object);
  copy(object, value, bytes);
  omp_unset_lock(lock);
}

void exchange(size_t bytes, char *object, char *value, char *result, int order) {
  Lock *lock = lock_for(object);
  for (size_t i = 0; i < bytes; i++) {
    const char old = ((volatile char *)object)[i];
    copy(object + i, value + i, 1);
    result[i] = old;
  }
  omp_unset_lock(lock);
}

bool compare_exchange(size_t bytes, volatile char *object, char *expected, char *value, int order,
                      int order_of_failure) {
  Lock *lock = lock_for(object);
  bool is_same = true;
  for (size_t i = 0; i < bytes; i++)
    is_same &= object[i] == expected[i];
  is_same ? copy(object, value, bytes) : copy(expected, object, bytes);
  omp_unset_lock(lock);
  return is_same;
}
