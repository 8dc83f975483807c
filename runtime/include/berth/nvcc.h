// What nvcc gives the host code of a CUDA source, and Clang does not. berth-nvcc includes it.

#pragma once
#if defined(__CUDA__) && __cplusplus >= 201103L
#pragma clang system_header

#include <type_traits>

namespace __berth_nvcc {

// These are templates over two types, so any function of the program's own that fits comes first.
template <class First, class Second>
using Number =
    typename std::enable_if<(std::is_arithmetic<First>::value || std::is_enum<First>::value) &&
                                (std::is_arithmetic<Second>::value || std::is_enum<Second>::value),
                            decltype(First() + Second())>::type;

// As `fmin` and `fmax` do, they pass over a NaN.
template <class First, class Second> Number<First, Second> min(First first, Second second) {
  const Number<First, Second> left = first, right = second;
  return right < left || left != left ? right : left;
}

template <class First, class Second> Number<First, Second> max(First first, Second second) {
  const Number<First, Second> left = first, right = second;
  return right > left || left != left ? right : left;
}

} // namespace __berth_nvcc

using namespace __berth_nvcc;

#endif
