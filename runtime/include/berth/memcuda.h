// What `#pragma memcuda` turns into. berth-c++ includes it in every CUDA source.
//
// Each argument of a directive becomes a call of `item`, whose type says what it is. So Clang checks a
// directive as it checks any call, also in a template, and an error is at the argument's own column.

#pragma once
#if defined(__CUDA__) && __cplusplus >= 201103L
#pragma clang system_header

#define BERTH_INLINE __attribute__((always_inline, nodebug)) inline
#define BERTH_REFUSE_IF(condition, message) __attribute__((diagnose_if(condition, message, "error")))
#define BERTH_NOT_A_POINTER                                                                        \
  BERTH_REFUSE_IF(true, "expected a pointer or an array in this memcuda directive")
#define BERTH_NO_SIZE                                                                              \
  BERTH_REFUSE_IF(true, "expected a size in bytes here: only an array of known size may go without")

namespace __berth_memcuda {

using Address = const volatile void *;
using Bytes = decltype(sizeof 0);

extern "C" {
void __berth_memcuda_map(const char *line, const char *name, Address, Address, Bytes) noexcept;
void __berth_memcuda_update(const char *line, const char *name, Address, Address) noexcept;
Bytes __berth_memcuda_release(const char *line, const char *name, Address, Address) noexcept;
void __berth_memcuda_unmap(const char *line, const char *name, Address, Address) noexcept;
}

struct Pointer {
  const char *line, *name;
  Address value;
  // By this, remap finds the block of a pointer that has moved on.
  Address variable;

  BERTH_INLINE void map(Bytes bytes) const {
    __berth_memcuda_map(line, name, value, variable, bytes);
  }
};

struct Array {
  Pointer start;
  Bytes bytes;
};

struct Size {
  Bytes bytes;
};

// Has had its error already.
struct Wrong {};

BERTH_INLINE Pointer item(const char *line, const char *name, Address value) {
  return {line, name, value, nullptr};
}
template <class T> BERTH_INLINE Pointer item(const char *line, const char *name, T *const &value) {
  return {line, name, value, nullptr};
}
template <class T> BERTH_INLINE Pointer item(const char *line, const char *name, T *&value) {
  return {line, name, value, &value};
}
template <class T, Bytes N>
BERTH_INLINE Array item(const char *line, const char *name, T (&array)[N]) {
  return {{line, name, array, nullptr}, sizeof array};
}
// An array of variable length.
BERTH_INLINE Array item(const char *line, const char *name, Address array, Bytes bytes) {
  return {{line, name, array, nullptr}, bytes};
}

template <bool, class> struct Only {};
template <class T> struct Only<true, T> {
  using Type = T;
};

template <class T>
BERTH_INLINE typename Only<__is_integral(T) || __is_enum(T), Size>::Type
item(const char *, const char *, T bytes) {
  return {Bytes(bytes)};
}
template <class T>
typename Only<__is_class(T) || __is_union(T) || __is_floating_point(T), Wrong>::Type
item(const char *, const char *, const T &)
    BERTH_REFUSE_IF(true, "expected a pointer, an array or a whole number in this memcuda "
                          "directive; for a container, name its data()");

// The states of a map directive, between its arguments.

struct AfterError {
  template <class T> AfterError then(T) const;
  void end() const;
};

struct AfterPointer;
struct AfterArray;

struct Map {
  BERTH_INLINE AfterPointer then(Pointer) const;
  BERTH_INLINE AfterArray then(Array) const;
  AfterError then(Size) const BERTH_NOT_A_POINTER;
  AfterError then(Wrong) const;
  BERTH_INLINE void end() const {}
};

struct AfterPointer {
  Pointer pointer;

  BERTH_INLINE Map then(Size size) const { return pointer.map(size.bytes), Map(); }
  AfterError then(Pointer) const BERTH_NO_SIZE;
  AfterError then(Array) const BERTH_NO_SIZE;
  AfterError then(Wrong) const;
  void end() const BERTH_NO_SIZE;
};

struct AfterArray {
  Array array;

  BERTH_INLINE Map then(Size size) const { return array.start.map(size.bytes), Map(); }
  BERTH_INLINE AfterPointer then(Pointer next) const { return end(), Map().then(next); }
  BERTH_INLINE AfterArray then(Array next) const { return end(), Map().then(next); }
  AfterError then(Wrong) const;
  BERTH_INLINE void end() const { array.start.map(array.bytes); }
};

BERTH_INLINE AfterPointer Map::then(Pointer pointer) const { return {pointer}; }
BERTH_INLINE AfterArray Map::then(Array array) const { return {array}; }

// The other directives. `Each` does its work on one pointer, and returns the next state.
template <class Each> struct List {
  BERTH_INLINE Each then(Pointer pointer) const { return Each(pointer); }
  BERTH_INLINE Each then(Array array) const { return Each(array.start); }
  AfterError then(Size) const BERTH_NOT_A_POINTER;
  AfterError then(Wrong) const;
  BERTH_INLINE void end() const {}
};

struct Update : List<Update> {
  Update() = default;
  BERTH_INLINE explicit Update(Pointer to) {
    __berth_memcuda_update(to.line, to.name, to.value, to.variable);
  }
};

struct Unmap : List<Unmap> {
  Unmap() = default;
  BERTH_INLINE explicit Unmap(Pointer to) {
    __berth_memcuda_unmap(to.line, to.name, to.value, to.variable);
  }
};

// One pointer may have moved to where another was, so all blocks are freed before any is mapped.
template <class Earlier> struct Released {
  const Earlier earlier;
  Pointer pointer;
  Bytes bytes;

  BERTH_INLINE Released<Released> then(Pointer to) const {
    return {*this, to, __berth_memcuda_release(to.line, to.name, to.value, to.variable)};
  }
  BERTH_INLINE Released<Released> then(Array array) const { return then(array.start); }
  AfterError then(Size) const BERTH_NOT_A_POINTER;
  AfterError then(Wrong) const;
  BERTH_INLINE void end() const {
    earlier.end();
    if (pointer.line)
      pointer.map(bytes);
  }
};

using Remap = Released<Map>;

} // namespace __berth_memcuda

#undef BERTH_INLINE
#undef BERTH_REFUSE_IF
#undef BERTH_NOT_A_POINTER
#undef BERTH_NO_SIZE
#endif
