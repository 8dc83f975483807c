/* What the code that stands for OpenACC's directives uses. -fopenacc includes it in every source, so it
   is valid in each version of C and C++, and takes no name from the program. */

#if !defined(__BERTH_OPENACC_H) && !defined(__ASSEMBLER__)
#define __BERTH_OPENACC_H
#pragma clang system_header

#ifdef __cplusplus
extern "C" {
#endif

#define __BERTH_INLINE static __inline__ __attribute__((__always_inline__, __nodebug__, __unused__))
#define __BERTH_NOTHROW __attribute__((__nothrow__))

typedef const volatile void *__berth_address;

/* runtime/core/src/openacc/mod.rs says what these mean. */
enum {
  __berth_acc_exit = 1,
  __berth_acc_update = 1 << 1,
  __berth_acc_to = 1 << 2,
  __berth_acc_from = 1 << 3,
  __berth_acc_always = 1 << 4,
  __berth_acc_structured = 1 << 5,
  __berth_acc_finalize = 1 << 6,
  __berth_acc_zero = 1 << 7,
  __berth_acc_present = 1 << 8,
  __berth_acc_if_present = 1 << 9,
  __berth_acc_if_absent = 1 << 10,
  __berth_acc_pointer = 1 << 11,
  __berth_acc_bare = 1 << 12
};

/* One item of a data clause. An array of rows has an offset and a size for each level below its table. */
struct __berth_acc_item {
  const char *__line, *__name;
  __berth_address __slot, __base;
  long __offset, __bytes;
  int __entry, __exit;
  long __depth;
  const long *__levels;
  int __is_entered;
};

int __berth_acc_data(const char *, const char *, __berth_address, long, __berth_address,
                     __berth_address, int) __BERTH_NOTHROW;
int __berth_acc_rows(const char *, const char *, __berth_address, long, __berth_address,
                     __berth_address, int, long, const long *) __BERTH_NOTHROW;
int __berth_acc_device(void) __BERTH_NOTHROW;
int __berth_acc_apart(__berth_address, long, __berth_address, long) __BERTH_NOTHROW;
void __berth_acc_read(void *, __berth_address, unsigned long) __BERTH_NOTHROW;
void __berth_acc_wait(void) __BERTH_NOTHROW;

/* The program may declare these itself. */
void __berth_acc_set_type(int) __asm__("acc_set_device_type");
void __berth_acc_set_number(int, int) __asm__("acc_set_device_num");
void __berth_acc_set_queue(int) __asm__("acc_set_default_async");
int __berth_acc_number(int) __asm__("acc_get_device_num");
void __berth_acc_init(int, int) __asm__("acc_init_device");
void __berth_acc_shutdown(int, int) __asm__("acc_shutdown_device");
void *__berth_acc_malloc(long) __asm__("acc_malloc");
void __berth_acc_free(void *) __asm__("acc_free");
void __berth_acc_upload(void *, __berth_address, long) __asm__("acc_memcpy_to_device");
char *__berth_acc_address(__berth_address) __asm__("acc_deviceptr");

__BERTH_INLINE int __berth_acc_run(const struct __berth_acc_item *__it, int __action) {
  __berth_address __start = (const volatile char *)__it->__base + __it->__offset;
  if (__action & __berth_acc_bare)
    return __berth_acc_data(__it->__line, __it->__name, __it->__slot, sizeof(void *), __it->__base, 0,
                            __action);
  if (__it->__depth)
    return __berth_acc_rows(__it->__line, __it->__name, __start, __it->__bytes, __it->__base,
                            __it->__slot, __action, __it->__depth, __it->__levels);
  return __berth_acc_data(__it->__line, __it->__name, __start, __it->__bytes, __it->__base,
                          __it->__slot, __action);
}

__BERTH_INLINE void __berth_acc_enter(struct __berth_acc_item *__it) {
  __it->__is_entered = __berth_acc_run(__it, __it->__entry);
}

__BERTH_INLINE void __berth_acc_leave(struct __berth_acc_item *__it) {
  if (__it->__is_entered)
    __berth_acc_run(__it, __it->__exit | __berth_acc_exit);
}

/* For host_data. What is not present keeps its own address. */
__BERTH_INLINE void *__berth_acc_on_device(__berth_address __base, long __offset) {
  char *__found = __berth_acc_address((const volatile char *)__base + __offset);
  return __found ? __found - __offset : (void *)__base;
}

/* From the first byte to the last of so many elements, of each of which `__inner` bytes count. */
__BERTH_INLINE long __berth_acc_span(long __count, long __stride, long __inner) {
  if (__count < 0 || __inner < 0)
    return __count < 0 ? __count * __stride : __inner;
  return __count && __inner ? (__count - 1) * __stride + __inner : 0;
}

__BERTH_INLINE long __berth_acc_min(long __a, long __b) { return __a < __b ? __a : __b; }
__BERTH_INLINE long __berth_acc_max(long __a, long __b) { return __a > __b ? __a : __b; }

/* Two subscripts differ whenever their loop's counters do. The first minus the second is `__stride` times
   the difference of those counters, which is at most `__rounds`, plus `__offset`, plus terms that are each
   a factor times a number between two bounds. Terms with a larger factor than the stride drop out modulo
   their common divisor, and the rest must not add up to a stride. */
__BERTH_INLINE int __berth_acc_separates(long __stride, long __rounds, long __offset, int __count,
                                         const long *__terms) {
  long __low = __offset, __high = __offset, __modulus = 0, __rest;
  __stride = __builtin_labs(__stride);
  for (; __count--; __terms += 3) {
    long __factor = __builtin_labs(__terms[0]);
    if (__factor <= __stride) {
      __low += __berth_acc_min(__terms[0] * __terms[1], __terms[0] * __terms[2]);
      __high += __berth_acc_max(__terms[0] * __terms[1], __terms[0] * __terms[2]);
      continue;
    }
    for (; __factor; __modulus = __factor, __factor = __rest)
      __rest = __modulus % __factor;
  }
  __rest = __modulus ? (2 * __offset + (__offset < 0 ? -__modulus : __modulus)) / (2 * __modulus) : 0;
  __low -= __rest * __modulus, __high -= __rest * __modulus;
  __rest = __berth_acc_max(__high, -__low);
  return __rounds <= 0 || (!__modulus && __berth_acc_max(__low, -__high) > __stride * __rounds) ||
         (__rest < __stride && (!__modulus || __stride * __rounds + __rest < __modulus));
}

/* A private section whose length is not a constant. */
__BERTH_INLINE void *__berth_acc_private(long __bytes) {
  void *__memory = __builtin_malloc(__bytes ? __bytes : 1);
  if (!__memory) {
    __builtin_printf("berth: error: no room for %ld private bytes; raise BERTH_DEVICE_HEAP\n", __bytes);
    __builtin_trap();
  }
  return __memory;
}

__BERTH_INLINE void __berth_acc_end_private(void **__memory) { __builtin_free(*__memory); }
__BERTH_INLINE void __berth_acc_end_first(void **__memory) { __berth_acc_free(*__memory); }

#undef __BERTH_INLINE
#undef __BERTH_NOTHROW

#ifdef __cplusplus
}
#endif

#endif
